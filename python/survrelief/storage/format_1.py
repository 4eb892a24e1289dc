"""Upgrades format 1, which stored each object as its class's name and all of its attributes."""

from typing import Any

from survrelief.saved_state import restore

_PARTS = {
    "BaselineHazard": "baseline_hazard",
    "ChainedImputer": "chained_imputer",
    "ClinicalBasis": "clinical_basis",
    "Encoding": "encoding",
    "GeneScaling": "gene_scaling",
    "Horizon": "horizon",
    "Inputs": "inputs",
    "NumericTerms": "numeric_terms",
    "Preparation": "grid_preparation",
    "Resampling": "resampling",
    "Roster": "training_patients",
    "StudyModel": "study_model",
    "TreeArrays": "trees",
}
_ESTIMATORS = {
    "CoxPH": "cox",
    "Discriminant": "discriminant",
    "HybridEnsemble": "hybrid_ensemble",
    "IRelief": "irelief",
    "RandomSurvivalForest": "forest",
    "Relief": "relief",
    "ReliefF": "relieff",
    "SurvivalReliefF": "survival_relieff",
    "SurvivalTree": "tree",
}


def upgraded(name: str, attributes: dict[str, Any]) -> Any:
    """Today's object for one of format 1. The objects inside it are already upgraded."""
    if name in _ESTIMATORS:
        return restore(_ESTIMATORS[name], _estimator_state(name, attributes))
    return restore(_PARTS[name], attributes)


def _estimator_state(name: str, attributes: dict[str, Any]) -> dict[str, Any]:
    state = {key.strip("_"): value for key, value in attributes.items() if key != key.strip("_")}
    parameters = {key: value for key, value in attributes.items() if key == key.strip("_")}
    return state | {"parameters": {} if name == "Discriminant" else parameters}
