"""New patients' genes, found by name and converted as the training patients' were."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survrelief._types import Array, Floats
from survrelief.blocks import Depth, name_in_file
from survrelief.errors import DataError, listing
from survrelief.io import scale as scales
from survrelief.io.expression import Matrix
from survrelief.io.gene_names import gene_positions
from survrelief.io.genes import by_gene, chosen_genes
from survrelief.io.plan import Plan
from survrelief.prediction.block_inputs import BlockInputs

_MOST_ABSENT_COUNTS = 0.02
"""As a share of training's. The totals are scaled up to make good for them."""
_LARGEST_LOG = 100


def new_genes(
    block: str,
    inputs: BlockInputs,
    others: Sequence[str],
    matrix: Matrix,
    rows: pd.Series,
    plan: Plan,
    is_ranked: bool,
) -> pd.DataFrame:
    """On a log scale: those of the model's genes, and of the ``others``, that the file has.

    ``rows`` holds each patient's place in the matrix, by id. A model that ``is_ranked`` within each
    cohort has no scale of its own, so the file's is judged.
    """
    options = plan.options
    names = pd.Index(
        [*inputs.genes, *(inputs.panel.genes if inputs.panel else []), *others], dtype=object
    ).unique()
    in_file = [name_in_file(block, name) for name in names]
    counted = inputs.depth.genes if inputs.depth else inputs.genes[:0]
    whole = by_gene(matrix, rows.to_numpy(), plan, {*in_file, *counted})
    places = gene_positions(in_file, whole.genes)
    if options.genes and options.expression_file:
        is_chosen = chosen_genes(matrix, whole.genes, options.genes)
        places[~np.append(is_chosen, False)[places]] = -1
    if matrix.lists_only_changes:
        return pd.DataFrame(np.pad(whole.values, ((0, 0), (0, 1)))[:, places], rows.index, names)
    needed = places[: len(inputs.genes)]
    names = names[places >= 0]
    places = places[places >= 0]
    if not len(names):
        return pd.DataFrame(index=rows.index)
    # Judging the scale afresh would make a patient's result depend on the others.
    scale = options.expression_scale or inputs.scale
    source = "given" if options.expression_scale else "as in training"
    is_by_cohort = getattr(options, "standardize", False)
    is_judged = is_ranked or (is_by_cohort and _is_logged_otherwise(inputs, whole, needed))
    if inputs.depth is None and is_judged and not options.expression_scale:
        scale = matrix.scale or scales.judge_scale(whole, None)
        source = "guessed"
    plan.decide("expression", "scale", scales.DESCRIPTIONS[scale], "expression_scale", source)
    if scale == "counts" and not options.expression_scale:
        _refuse_logs(whole)
    scales.refuse_impossible(whole.of_genes(np.isin(np.arange(len(whole.genes)), needed)), scale)
    scales.unlogged_in_place(whole.values, scale)
    genes = np.take(whole.values, places, axis=1)
    if scale in scales.WITH_DEPTH:
        scales.to_logs_in_place(genes, _totals(whole, None if is_by_cohort else inputs.depth))
    elif scale != "log":
        scales.to_logs_in_place(genes)
    return pd.DataFrame(genes, rows.index, names)


def _is_logged_otherwise(inputs: BlockInputs, matrix: Matrix, needed: Array) -> bool:
    """Whether just one of this file and training's could hold logs. Standardising mends a shift
    and a spread, but would hide that."""
    is_found = needed >= 0
    usual = inputs.gene_range.high[is_found]
    if inputs.scale == "linear":
        usual = np.exp2(usual) - 1
    own = np.fmax.reduce(matrix.values[:, needed[is_found]])
    return scales.could_be_logs(own) != scales.could_be_logs(usual)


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
        places = gene_positions(depth.genes.tolist(), matrix.genes)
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
