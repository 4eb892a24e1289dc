"""DataFrames in memory, put through the same checks as files."""

from typing import Any

import numpy as np
import pandas as pd

from survrelief.errors import DataError, listing
from survrelief.io.cells import name_key, tidy
from survrelief.io.edits import edited
from survrelief.io.expression import Matrix
from survrelief.io.linking import linked
from survrelief.io.origin import Reading
from survrelief.io.patients import joined
from survrelief.io.plan import Plan
from survrelief.io.reading import checked_patients, wanted_columns
from survrelief.io.tables import TextTable
from survrelief.settings.reading import CohortOptions


def read_frames(
    clinical: pd.DataFrame,
    genes: pd.DataFrame | None,
    blocks: dict[str, pd.DataFrame],
    given: dict[str, Any],
) -> Reading:
    clinical = clinical.rename(columns=str)
    options = CohortOptions.checked(given)
    CohortOptions.checked({"block": dict.fromkeys(blocks, "frame")})
    not_predictors = set(map(name_key, [*wanted_columns(options), *options.known.values()]))
    predictors = [name for name in clinical.columns if name_key(name) not in not_predictors]
    nominal = [*options.categorical, *clinical.select_dtypes("category").columns]
    changes = {"clinical": options.clinical or predictors or ["none"], "categorical": nominal}
    plan = Plan(options.model_copy(update=changes))
    cells = clinical.astype(object).map(lambda cell: "" if pd.isna(cell) else tidy(str(cell)))
    cells = cells.astype(object).reset_index(drop=True)
    keys = pd.Series(_labels(clinical.index), name=str(clinical.index.name or "id"), dtype=object)
    if keys.name not in cells:
        cells.insert(0, keys.name, keys)
    table = TextTable("the clinical frame", cells, plan.options, None, plan.notes)
    matrix = None if genes is None else _matrix("gene", genes, keys, plan)
    further = {name: _matrix(name, frame, keys, plan) for name, frame in blocks.items()}
    wanted = wanted_columns(plan.options)
    table = edited(table, plan, [] if matrix is None else matrix.genes.tolist())
    return checked_patients(
        joined(table, keys, matrix, genes is not None, wanted, plan), plan, None, further
    )


def _labels(index: pd.Index) -> np.ndarray:
    return np.array(list(map(tidy, index)), dtype=object)


def _matrix(role: str, genes: pd.DataFrame, keys: pd.Series, plan: Plan) -> Matrix:
    if words := [name for name, kind in genes.dtypes.items() if kind.kind not in "biuf"]:
        raise DataError(f"The columns {listing(words)} of the {role} frame do not hold numbers.")
    patients = linked(_labels(genes.index), f"the {role} frame", keys, plan)
    if not keys.isin(patients).any():
        raise DataError(
            f"No patient is in both frames: their indexes hold {listing(keys, 3)} and"
            f" {listing(patients, 3)}. Both need a row for each patient, indexed by id."
        )
    with np.errstate(over="ignore"):
        values = genes.to_numpy(dtype=np.float32, na_value=np.nan)
    return Matrix(f"the {role} frame", patients, _labels(genes.columns), values)
