"""The tables that ``survrelief predict`` writes."""

from typing import Any

import pandas as pd

from survrelief.errors import listing
from survrelief.prediction.model import StudyModel
from survrelief.prediction.new_patients import UNCHECKED, NewPatients


def predictions_for(model: StudyModel, new: NewPatients) -> pd.DataFrame:
    table = new.table
    columns = {"id": table.index.to_numpy(), "risk": model.predict(table, waive=UNCHECKED)}
    curves: dict[str, Any] = {"survival": model.predict_survival_function}
    if model.has_competing_events:
        curves["incidence"] = model.predict_cumulative_incidence
    for name, curve in curves.items() if model.gives_absolute_risk else ():
        values = curve(table, waive=UNCHECKED).T
        columns |= {f"{name}_{h.tag}": own for h, own in zip(model.horizons, values, strict=True)}
    columns["outside_training"] = new.marks
    columns |= {
        name: own[-1] for name, own in model.scores_and_groups(table, waive=UNCHECKED).items()
    }
    left_out = new.patients.excluded
    notes = [
        f"Left out ({reason}): {listing(ids, 10)}."
        for reason, ids in left_out.groupby(left_out.to_numpy()).groups.items()
    ]
    if not model.gives_absolute_risk:
        notes.append("This model has no hazard for its competing events, so it only ranks.")
    elif model.has_competing_events:
        notes.append("Incidence is the risk of the event. Survival is free of competing ones too.")
    if n_marked := sum(map(bool, new.marks)):
        notes.append(
            f"Patients with values that training hardly saw, or never: {n_marked:,}. The column"
            " outside_training names them."
        )
    predictions = pd.DataFrame(columns)
    predictions.attrs["notes"] = new.plan.notes + notes
    predictions.attrs["plan"] = new.plan.table().to_dict("records")
    return predictions


def explanations_for(model: StudyModel, new: NewPatients, is_background: bool) -> pd.DataFrame:
    table = new.table
    parts = model.shap_values(table, table if is_background else None, waive=UNCHECKED)
    start = pd.DataFrame(
        {
            "id": table.index.to_numpy(),
            "risk": model.predict(table, waive=UNCHECKED),
            "expected_value": model.expected_value_,
        }
    )
    names = [f"{name} (column)" if name in start else name for name in model.feature_names_in_]
    return pd.concat([start, pd.DataFrame(parts, columns=names)], axis="columns")
