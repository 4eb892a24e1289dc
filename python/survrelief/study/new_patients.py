"""Reads another cohort's files as a saved model needs them, and predicts."""

import os
import warnings
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from survrelief._types import Array
from survrelief.data.cells import canonical
from survrelief.data.cohort import GENE_MARK
from survrelief.data.options import CohortOptions, Scale
from survrelief.data.patients import Patients, read_patients
from survrelief.data.predictors import typed_column
from survrelief.data.sheets import open_sheet
from survrelief.errors import DataError, UnseenLevelWarning, listing
from survrelief.storage.model_files import load
from survrelief.study.inputs import Inputs
from survrelief.study.model import StudyModel


class NewCohortOptions(CohortOptions):
    takes_groups: ClassVar[bool] = False
    group: None = None
    standardize: bool = False
    ids_are_unrelated: bool = False


@dataclass(frozen=True)
class NewPatients:
    patients: Patients
    table: pd.DataFrame
    """The model's inputs, for each patient who is in both files."""
    all_genes: pd.DataFrame
    notes: list[str]


def study_model(model: StudyModel | str | os.PathLike[str]) -> StudyModel:
    """A model itself, from its file, or from its run folder."""
    if isinstance(model, str | os.PathLike):
        model = load(model)
    if not isinstance(model, StudyModel):
        raise DataError(
            f"This is a {type(model).__name__}, not a study's model. In Python, use survrelief.load"
            " and its predict method."
        )
    return model


def read_new_patients(inputs: Inputs, options: NewCohortOptions) -> NewPatients:
    names = [name.removesuffix(GENE_MARK) for name in inputs.genes]
    options = options.model_copy(
        update={"missing_values": [*inputs.missing_values, *options.missing_values]}
    )
    if names and options.clinical_file and not (options.expression_file or options.genes):
        options = _one_file(options, names, inputs)
    wanted = [name for name in (options.time, options.event, *inputs.clinical) if name]
    patients = read_patients(options, wanted)
    ids = patients.table.cells.index[patients.matrix_row >= 0]
    source = patients.table.with_cells(patients.table.cells.loc[ids])
    if absent := [name for name in inputs.clinical if not source.has(name)]:
        raise DataError(
            f"The model needs the clinical columns {listing(absent, 30)}, which {source.name} does"
            " not have."
        )
    notes, clinical = list(patients.notes), {}
    for name in inputs.clinical:
        own = source.find(name, "the model")
        if name in inputs.levels:
            clinical[name] = _known_levels(
                source.name, source.labels(own, options), inputs.levels[name], notes
            )
        else:
            clinical[name] = typed_column(source, own, options)
            if clinical[name].dtype.kind != "f":
                raise DataError(
                    f"Column {own!r} of {source.name} was numeric in training, but holds"
                    f" {listing(clinical[name].dropna().unique(), 3)}."
                )

    matrix, scale, gene_notes = patients.expression(
        ids, options.expression_scale or _training_scale(inputs, patients)
    )
    if (
        scale == inputs.scale == "counts"
        and len(patients.matrix.genes) < 0.95 * inputs.n_genes_in_file
        and not options.standardize
    ):
        raise DataError(
            f"Counts are divided by each patient's total, which needs all genes, but {matrix.name}"
            f" has {len(matrix.genes):,} of {inputs.n_genes_in_file:,}. Give the whole matrix, or"
            " give these genes as log2(counts per million + 1) with --expression-scale log."
        )
    genes = matrix.values[:, _positions(names, matrix.genes, matrix.name or source.name)]
    if options.standardize:
        genes = inputs.standardized(genes)
        notes.append(
            "Each gene was standardised within this cohort, so a patient's result depends on the"
            " others."
        )
    table = pd.concat(
        [pd.DataFrame(clinical, ids), pd.DataFrame(genes, ids, inputs.genes)], axis="columns"
    )
    if empty := table.columns[table.isna().all()].tolist():
        notes.append(f"Nobody has a value for {listing(empty)}, so the model does without.")
    if names and (unmeasured := ids[np.isnan(genes).all(axis=1)].tolist()):
        notes.append(
            f"The patients {listing(unmeasured)} have none of the model's genes, and count as"
            " average in them."
        )
    return NewPatients(
        patients, table, pd.DataFrame(matrix.values, ids, matrix.genes), notes + gene_notes
    )


def _training_scale(inputs: Inputs, patients: Patients) -> Scale:
    """Judging the scale afresh would make a patient's result depend on the others."""
    values = patients.matrix.values
    if (
        inputs.scale == "counts"
        and np.nanmax(values, initial=0) <= 100
        and (np.nan_to_num(values) % 1).any()
    ):
        raise DataError(
            f"The model was trained on raw counts, but {patients.matrix.name} seems to hold logs."
            " If they are log2(counts per million + 1), add --expression-scale log."
        )
    return inputs.scale


def _one_file(options: NewCohortOptions, genes: list[str], inputs: Inputs) -> NewCohortOptions:
    """With no expression file, the genes are columns of the clinical table, if it has any."""
    assert options.clinical_file
    if inputs.scale == "counts" and inputs.gene_patterns and not options.expression_scale:
        return options.model_copy(update={"genes": inputs.gene_patterns})  # Totals need them all.
    header = np.array(
        open_sheet(options.clinical_file, options, True, inputs.clinical[:2]).header, dtype=object
    )
    is_gene = pd.Index(header).str.casefold().isin([name.casefold() for name in genes])
    return options.model_copy(update={"genes": header[is_gene].tolist()})


def _positions(wanted: list[str], held: Array, file: str) -> list[int]:
    """By exact name, or else by the only name that differs in letter case alone."""
    folded = pd.Index(held, dtype=object).str.casefold()
    loose = {
        name: int(j)
        for j, name in zip(
            np.flatnonzero(~folded.duplicated(keep=False)),
            folded.drop_duplicates(keep=False),
            strict=True,
        )
    }
    exact = {name: j for j, name in enumerate(held)}
    positions = [exact.get(name, loose.get(name.casefold(), -1)) for name in wanted]
    if absent := [name for name, j in zip(wanted, positions, strict=True) if j < 0]:
        raise DataError(
            f"The model needs {len(absent):,} genes that {file} does not have:"
            f" {listing(absent, 20)}. Supply them, use signature_model.safetensors, or train on the"
            " genes that both cohorts share."
        )
    return positions


def _known_levels(file: str, cells: pd.Series, levels: list[str], notes: list[str]) -> pd.Series:
    label_of = {canonical(level): level for level in levels}
    labels = cells.map(lambda cell: label_of.get(canonical(cell)), na_action="ignore")
    unseen = cells[cells.notna() & labels.isna()]
    problem = (
        f"Column {cells.name!r} of {file} holds {listing(unseen.unique())} for {len(unseen)}"
        " patients, which training never saw"
    )
    if len(unseen) > max(5, cells.notna().sum() / 2):
        raise DataError(
            f"{problem}. Recode it as {listing(levels, 12)}, or name those values in"
            " --missing-values."
        )
    if len(unseen):
        notes.append(f"{problem}. They are treated as missing.")
    return labels.astype(pd.CategoricalDtype(pd.Index(levels, dtype=object)))


def predictions_for(model: StudyModel, new: NewPatients) -> pd.DataFrame:
    columns = {"id": new.table.index.to_numpy(), "risk": model.predict(new.table)}
    if not model.has_competing_events:
        columns |= {
            f"survival_{h.tag}": survival
            for h, survival in zip(
                model.horizons, model.predict_survival_function(new.table).T, strict=True
            )
        }
    return pd.DataFrame(columns)


def predict_cohort(
    model: StudyModel | str | os.PathLike[str],
    clinical_file: str | os.PathLike[str],
    expression_file: str | os.PathLike[str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """What ``survrelief predict`` does: each patient's ``id``, ``risk`` and survival at each
    horizon.

    ``attrs["notes"]`` of the result lists whatever was converted, unknown or left out.
    """
    model = study_model(model)
    files = {"clinical_file": clinical_file, "expression_file": expression_file}
    new = read_new_patients(model.inputs, NewCohortOptions.checked(files | options))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnseenLevelWarning)
        predictions = predictions_for(model, new)
    left_out = new.patients.excluded
    notes = [
        f"Left out ({reason}): {listing(ids, 10)}."
        for reason, ids in left_out.groupby(left_out.to_numpy()).groups.items()
    ]
    if model.has_competing_events:
        notes.append("The study had competing events, so absolute risks are withheld.")
    predictions.attrs["notes"] = new.notes + notes
    return predictions
