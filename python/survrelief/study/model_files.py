"""Saving and loading estimators and a study's models."""

import os
import warnings
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from survrelief.archive import read_archive, write_archive
from survrelief.errors import DataError
from survrelief.estimators.clinical_basis import ClinicalBasis, NumericTerms
from survrelief.estimators.cox import CoxPH
from survrelief.estimators.curves import BaselineHazard
from survrelief.estimators.encoding import Encoding
from survrelief.estimators.forest import RandomSurvivalForest, Resampling
from survrelief.estimators.gene_space import GeneScaling
from survrelief.estimators.hybrid import HybridEnsemble
from survrelief.estimators.irelief import IRelief
from survrelief.estimators.relief import Relief, ReliefF
from survrelief.estimators.single_tree import SurvivalTree
from survrelief.estimators.survival_relief import SurvivalReliefF
from survrelief.estimators.trees import TreeArrays
from survrelief.study.grid.preparation import ChainedImputer, Preparation
from survrelief.study.horizons import Horizon
from survrelief.study.inputs import Inputs
from survrelief.study.model import StudyModel
from survrelief.study.roster import Roster
from survrelief.study.signature.discriminant import Discriminant

# These classes' names and attributes are the file format. Changing one needs a new FORMAT_VERSION
# and a migration here; tests/fixtures holds a file of each version.
_MODELS = (
    CoxPH,
    HybridEnsemble,
    IRelief,
    RandomSurvivalForest,
    Relief,
    ReliefF,
    StudyModel,
    SurvivalReliefF,
    SurvivalTree,
)
_PARTS = (
    BaselineHazard,
    ChainedImputer,
    ClinicalBasis,
    Discriminant,
    Encoding,
    GeneScaling,
    Horizon,
    Inputs,
    NumericTerms,
    Preparation,
    Resampling,
    Roster,
    TreeArrays,
)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator, or a study's model, as a safetensors file."""
    if type(model) not in _MODELS:
        raise DataError(
            f"Only survrelief's own estimators can be saved, not a {type(model).__name__}."
        )
    if not isinstance(model, StudyModel):
        check_is_fitted(model)
    write_archive(model, Path(path), _MODELS + _PARTS)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file that `save` or a study wrote. No code in it is run, and every index is checked.

    Raises `DataError` if it is cut short, altered or from a newer release.
    """
    path = Path(path, "model.safetensors") if Path(path).is_dir() else Path(path)
    model = read_archive(path, _MODELS + _PARTS)
    try:
        if type(model) not in _MODELS:
            raise ValueError("it holds no model")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model._check_state()
    except Exception as error:  # Parts that do not fit together can fail in any way.
        raise DataError(f"Cannot load {path}: its parts do not fit together ({error}).") from None
    return model
