"""New patients' genes, found by name and converted as the training patients' were."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survrelief._types import Array, Floats, Indices
from survrelief.blocks import GENE_MARK, Depth
from survrelief.errors import DataError, listing
from survrelief.io import scale as scales
from survrelief.io.cells import folded
from survrelief.io.expression import Matrix
from survrelief.io.genes import by_gene, chosen_genes
from survrelief.io.patients import Patients
from survrelief.io.plan import Plan
from survrelief.prediction.inputs import Inputs

_MOST_ABSENT_COUNTS = 0.02
"""As a share of training's. The totals are scaled up to make good for them."""
_LARGEST_LOG = 100


def names_in_files(genes: Sequence[str] | Array) -> list[str]:
    return [name.removesuffix(GENE_MARK) for name in genes]


def new_genes(
    inputs: Inputs, others: Sequence[str], patients: Patients, ids: pd.Index, plan: Plan
) -> pd.DataFrame:
    """On a log scale: the model's genes, and those of the ``others`` that the file has."""
    options = plan.options
    names = pd.Index([*inputs.genes, *others], dtype=object).unique()
    counted = inputs.depth.genes if inputs.depth else inputs.genes[:0]
    wanted = {*names_in_files(names), *counted}
    whole = by_gene(patients.matrix, patients.matrix_row[ids].to_numpy(), plan, wanted)
    places = _positions(names_in_files(names), whole.genes)
    if patients.is_separate and options.genes:
        is_chosen = chosen_genes(patients.matrix, whole.genes, options.genes)
        places[~np.append(is_chosen, False)[places]] = -1
    if absent := inputs.genes[places[: len(inputs.genes)] < 0].tolist():
        raise DataError(
            f"The model needs {len(absent):,} genes that {whole.name} does not have:"
            f" {listing(absent, 20)}. Supply them, use a model of fewer genes, or train on the"
            " genes that both cohorts share."
        )
    names = names[places >= 0]
    places = places[places >= 0]
    if not len(names):
        return pd.DataFrame(index=ids)
    # Judging the scale afresh would make a patient's result depend on the others.
    scale = options.expression_scale or inputs.scale
    source = "given" if options.expression_scale else "as in training"
    plan.decide("expression", "scale", scales.DESCRIPTIONS[scale], "expression_scale", source)
    if scale == "counts" and not options.expression_scale:
        _refuse_logs(whole)
    scales.refuse_impossible(
        whole.of_genes(np.isin(np.arange(len(whole.genes)), places[: len(inputs.genes)])), scale
    )
    scales.unlogged_in_place(whole.values, scale)
    genes = whole.values[:, places]
    if scale in scales.WITH_DEPTH:
        is_comparable = inputs.depth and not getattr(options, "standardize", False)
        scales.to_logs_in_place(genes, _totals(whole, inputs.depth if is_comparable else None))
    elif scale != "log":
        scales.to_logs_in_place(genes)
    return pd.DataFrame(genes, ids, names)


def _refuse_logs(matrix: Matrix) -> None:
    known = matrix.values[~np.isnan(matrix.values)]
    if known.size and known.max() <= _LARGEST_LOG and np.mean(known[known != 0] % 1 > 0) > 0.5:
        raise DataError(
            f"The model was trained on raw counts, but {matrix.name} seems to hold logs. If they"
            f" are log2(counts per million + 1), add --expression-scale log; if log2(count + 1),"
            " --expression-scale log-counts."
        )


def _totals(matrix: Matrix, depth: Depth | None) -> Floats:
    """Over the genes that training counted, whatever else the file holds."""
    if depth is None:
        return scales.totals(matrix.values)
    if len(depth.genes):
        places = _positions(depth.genes.tolist(), matrix.genes)
        absent_share = depth.shares[places < 0].sum()
        if absent_share <= _MOST_ABSENT_COUNTS:
            return scales.totals(matrix.values[:, places[places >= 0]]) / (1 - absent_share)
        held = f"lacks {listing(depth.genes[places < 0])}"
    elif abs(len(matrix.genes) / depth.n_genes - 1) <= 0.05:
        return scales.totals(matrix.values)
    else:
        held = f"has {len(matrix.genes):,}"
    raise DataError(
        "Counts are divided by each patient's total, which needs all genes that training had"
        f" ({depth.n_genes:,}), but {matrix.name} {held}. Give those, or give the model's genes as"
        " log2(counts per million + 1) with --expression-scale log."
    )


def _positions(wanted: list[str], held: Array) -> Indices:
    """By exact name, or else by the only name that differs in letter case alone; -1 if absent."""
    exact = pd.Index(held, dtype=object).get_indexer(wanted)
    names = folded(held)
    alone = np.append(np.flatnonzero(~names.duplicated(keep=False)), -1)
    return np.where(exact >= 0, exact, alone[names[alone[:-1]].get_indexer(folded(wanted))])
