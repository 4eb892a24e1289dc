"""Reads another cohort's files as a saved model needs them, and predicts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survrelief.blocks import GENES, name_in_file
from survrelief.errors import DataError, Problems, listing
from survrelief.io.blocks import block_plan, block_rows
from survrelief.io.cells import folded
from survrelief.io.clinical import clinical_sheets
from survrelief.io.edits import source_column
from survrelief.io.gene_names import spelling_keys
from survrelief.io.patients import Patients, read_patients
from survrelief.io.plan import Plan
from survrelief.io.predictors import typed_column
from survrelief.io.tables import TextTable
from survrelief.models.gene_ranks import normal_scores
from survrelief.prediction.block_inputs import FEWEST_TO_STANDARDIZE
from survrelief.prediction.inputs import Inputs, in_training_s_spelling
from survrelief.prediction.model import StudyModel
from survrelief.prediction.new_genes import new_genes
from survrelief.settings.reading import NewCohortOptions

UNCHECKED = ("units", "scale")
"""The checks that reading has already run, or that the user waived."""
_MOST_IMPUTED = 0.5


@dataclass(frozen=True)
class NewPatients:
    patients: Patients
    table: pd.DataFrame
    """The model's inputs, for each patient who is in both files."""
    genes_at_hand: pd.DataFrame
    """Those that the model knows of, never standardised."""
    marks: list[str]
    plan: Plan
    absent_share: float
    """Of the genes' weight, carried by those that were imputed."""


def read_new_patients(model: StudyModel, options: NewCohortOptions) -> NewPatients:
    inputs = model.inputs
    if strangers := options.block.keys() - inputs.blocks.keys():
        raise DataError(
            f"The model has no block {listing(strangers)}. It has {listing(inputs.blocks)}. Leave"
            " out that --block, or give it the name that it had in training."
        )
    changes: dict[str, Any] = {"missing_values": [*inputs.missing_values, *options.missing_values]}
    wanted = [options.time, options.event, options.censored_time, options.entry, *inputs.clinical]
    columns = [name for name in wanted if name]
    if (
        len(inputs.genes)
        and options.clinical_file
        and not (options.expression_file or options.genes)
    ):
        changes["genes"] = _genes_in_table(model, columns, options)
    plan = Plan(options.model_copy(update=changes))
    patients = read_patients(plan, columns)
    source = patients.measured()
    ids = source.cells.index
    if ids.empty:
        raise DataError(f"No patient of {source.name} is left to predict for.")
    problems = Problems()
    clinical, unseen = _clinical_columns(inputs, source, plan, problems)
    if (
        model.strata in clinical
        and model.strata
        and (is_unknown := clinical[model.strata].isna()).any()
    ):
        cells = source.cells[source.find(model.strata, "the model")]
        raise DataError(
            f"{source.where(model.strata)} is {cells[is_unknown].iloc[0]!r} for patient"
            f" {is_unknown.idxmax()!r}, but the model has baselines only for the strata"
            f" {listing(inputs.levels[model.strata], 12)}."
        )
    genes_at_hand = genes = pd.DataFrame(index=ids)
    absent_share = 0.0
    with problems.noted():
        genes_at_hand = _all_blocks(model, patients, ids, plan)
        absent_share = _absent_share(
            model, genes_at_hand, patients.matrix.name, plan, options.impute_genes
        )
        genes = _on_the_model_s_scale(inputs, genes_at_hand, plan, options.standardize)
    waived = [
        *options.waive,
        *(["scale"] if options.standardize or inputs.is_ranked_by_cohort else []),
    ]
    table = pd.concat([clinical, genes], axis="columns")
    with_given_scale = [*options.block_scale, *([GENES] if options.expression_scale else [])]
    inputs.note_mismatches(table, waived, source.name, problems, with_given_scale)
    problems.raise_all()
    table = inputs.select(table, UNCHECKED, source.name)
    is_imputed = ~table.columns.isin([*inputs.clinical, *genes_at_hand.columns])
    if empty := table.columns[table.isna().all() & ~is_imputed].tolist():
        plan.notes.append(f"Nobody has a value for {listing(empty)}, so the model does without.")
    is_unmeasured = table[inputs.genes].isna().all(axis="columns") & (len(inputs.genes) > 0)
    if is_unmeasured.any():
        plan.notes.append(
            f"The patients {listing(ids[is_unmeasured])} have none of the model's genes, and count"
            " as average in them."
        )
    unseen["no genes"] = is_unmeasured
    marks = [
        "; ".join(filter(None, [*unseen.columns[is_unseen], mark]))
        for is_unseen, mark in zip(unseen.to_numpy(dtype=bool), inputs.marks(table), strict=True)
    ]
    return NewPatients(patients, table, genes_at_hand, marks, plan, absent_share)


def _all_blocks(model: StudyModel, patients: Patients, ids: pd.Index, plan: Plan) -> pd.DataFrame:
    inputs = model.inputs
    is_ranked = inputs.is_ranked_by_cohort
    others = model.training_patients.profiles.genes.tolist()
    parts = [
        new_genes(
            GENES,
            inputs.blocks[GENES],
            others,
            patients.matrix,
            patients.matrix_row[ids],
            plan,
            is_ranked,
        )
    ]
    for name, path in plan.options.block.items():
        with block_plan(name, plan) as own:
            matrix, rows = block_rows(path, patients, ids, own)
            present = pd.Series(rows, ids)[rows >= 0]
            parts.append(
                new_genes(name, inputs.blocks[name], [], matrix, present, own, is_ranked).reindex(
                    ids
                )
            )
            if len(present) < len(ids):
                own.notes.append(
                    f"The patients {listing(ids[rows < 0])} lack it, and count as average in it."
                )
    return pd.concat(parts, axis="columns")


def _absent_share(
    model: StudyModel, at_hand: pd.DataFrame, file: str, plan: Plan, may_impute: bool
) -> float:
    """How much of the genes' weight the absent ones carry. Too much is refused."""
    inputs = model.inputs
    absent = pd.Index(inputs.genes).difference(at_hand.columns, sort=False)
    if absent.empty:
        return 0.0
    share = float(model.gene_shares()[absent].sum())
    options = plan.options
    carried = f"That is {share:.0%} of the weight of its gene score."
    if may_impute and share <= _MOST_IMPUTED:
        plan.notes.append(
            f"Absent, and counted as average: {len(absent):,} of the model's"
            f" {len(inputs.genes):,} genes. {carried} Risks are drawn towards the clinical ones."
        )
        return share
    needs = []
    remedies = []
    for name, block in inputs.blocks.items():
        lacking = [name_in_file(name, gene) for gene in absent[absent.isin(block.genes)]]
        if not lacking:
            continue
        plural = "s" if len(lacking) > 1 else ""
        if name == GENES:
            needs.append(
                f"{len(lacking):,} gene{plural} that {file} does not have: {listing(lacking, 20)}"
            )
            if not options.expression_file and len(lacking) == len(block.genes):
                remedies.append("name the expression file after the clinical one")
            else:
                remedies.append("supply what is absent")
            remedies.append(
                f"match other names with {'' if options.gene_map else '--gene-map or '}--rename"
            )
        elif name in options.block:
            needs.append(
                f"{len(lacking):,} feature{plural} of the block {name!r} that"
                f" {options.block[name].name} does not have: {listing(lacking, 20)}"
            )
            remedies.append("supply what is absent")
        else:
            needs.append(f"the block {name!r}")
            remedies.append(f"give --block {name}=FILE")
    remedies.append(
        "do without, by --impute-genes"
        if share <= _MOST_IMPUTED
        else (
            f"train on the genes that both cohorts share, since no more than {_MOST_IMPUTED:.0%}"
            f" can be imputed"
        )
    )
    raise DataError(
        f"The model needs {'; and '.join(needs)}. {carried} Either"
        f" {'; or '.join(dict.fromkeys(remedies))}."
    )


def _on_the_model_s_scale(
    inputs: Inputs, at_hand: pd.DataFrame, plan: Plan, standardize: bool
) -> pd.DataFrame:
    genes = at_hand.reindex(columns=at_hand.columns.union(inputs.genes, sort=False)).astype(
        np.float32
    )
    if inputs.is_ranked_by_cohort and len(inputs.genes):
        if len(genes) < FEWEST_TO_STANDARDIZE:
            raise DataError(
                "This model was trained on several cohorts, each ranked within itself. New patients"
                f" must come as a cohort too, of at least {FEWEST_TO_STANDARDIZE}, not"
                f" {len(genes)}."
            )
        values = normal_scores(genes[inputs.genes].to_numpy())
    elif standardize:
        values = np.hstack(
            [block.standardized(genes[block.genes].to_numpy()) for block in inputs.blocks.values()]
        )
    else:
        return genes
    plan.notes.append(
        "Each gene was standardised within this cohort, so a patient's result depends on the"
        " others."
    )
    return pd.DataFrame(values, genes.index, inputs.genes)


def _genes_in_table(model: StudyModel, columns: list[str], options: NewCohortOptions) -> list[str]:
    """With no expression file, the genes are columns of the clinical table, if it has any."""
    assert options.clinical_file
    block = model.inputs.blocks[GENES]
    depth = block.depth
    if depth and depth.patterns and not options.expression_scale:
        return depth.patterns
    plan = Plan(options)
    header = clinical_sheets(options.clinical_file, plan, columns)[0].header
    panel = block.panel.genes if block.panel else block.genes[:0]
    names = [
        *block.genes,
        *panel,
        *model.training_patients.profiles.genes,
        *(depth.genes if depth else []),
    ]
    known = spelling_keys(source_column(name_in_file(GENES, name), plan) for name in names)
    is_gene = spelling_keys(header).isin(known) & ~folded(header).isin(
        folded(source_column(name, plan) for name in columns)
    )
    return np.array(header, dtype=object)[is_gene].tolist()


def _clinical_columns(
    inputs: Inputs, source: TextTable, plan: Plan, problems: Problems
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Those of the model's columns that can be read, and where they hold a level that training
    never saw."""
    with problems.noted():
        if absent := [name for name in inputs.clinical if not source.has(name)]:
            raise DataError(
                f"The model needs the clinical columns {listing(absent, 30)}, which {source.name}"
                f" does not have. If it has one under another name, add --rename"
                f" '{absent[0]}=COLUMN'."
            )
    clinical = {}
    unseen = {}
    for name in filter(source.has, inputs.clinical):
        with problems.noted():
            own = source.find(name, "the model")
            if name in inputs.levels:
                cells = source.labels(own, keep=inputs.levels[name])
                clinical[name] = _known_levels(source, cells, inputs.levels[name], plan)
                unseen[name] = cells.notna() & clinical[name].isna()
            elif (column := typed_column(source, own, is_numeric=True)).dtype.kind == "f":
                clinical[name] = column
            else:
                raise DataError(
                    f"{source.where(own)} was numeric in training, but holds"
                    f" {listing(column.dropna().unique(), 3)}. Number them with --recode"
                    f" '{own}:OLD=NEW'."
                )
    return pd.DataFrame(clinical, source.cells.index), pd.DataFrame(unseen, source.cells.index)


def _known_levels(source: TextTable, cells: pd.Series, levels: list[str], plan: Plan) -> pd.Series:
    labels = in_training_s_spelling(cells, levels)
    labels = labels.where(labels.isin(levels))
    unseen = cells[cells.notna() & labels.isna()]
    name = str(cells.name)
    if len(unseen):
        problem = (
            f"{source.where(name)} holds {listing(unseen.unique())} for {len(unseen)} patients"
            f" (first: {unseen.index[0]!r}), which training never saw"
        )
        if len(unseen) > max(5, cells.count() / 2) and not plan.options.waives("levels", name):
            raise DataError(
                f"{problem}. Recode it as {listing(levels, 12)} with --recode '{name}:OLD=NEW', or"
                f" treat those values as missing with --waive 'levels:{name}'."
            )
        plan.notes.append(f"{problem}. They are treated as missing.")
    return labels.astype(pd.CategoricalDtype(pd.Index(levels, dtype=object)))
