"""The public names, which ``survrelief`` loads on first use."""

from survrelief.cohort import Cohort
from survrelief.errors import DataError, FitWarning, UnseenLevelWarning
from survrelief.io.inspection import read_expression, read_table
from survrelief.io.reading import read_cohort
from survrelief.metrics.at_horizon import brier_score, time_dependent_auc
from survrelief.metrics.concordance import compare_concordance, concordance
from survrelief.models.cox.model import CoxPH
from survrelief.models.curves import StepFunction
from survrelief.models.ensemble.hybrid import HybridEnsemble
from survrelief.models.forest.model import RandomSurvivalForest
from survrelief.models.forest.single_tree import SurvivalTree
from survrelief.outcome import Surv, censoring_table
from survrelief.prediction.model import StudyModel
from survrelief.prediction.new_patients import predict_cohort
from survrelief.selection.irelief import IRelief
from survrelief.selection.relief import Relief, ReliefF
from survrelief.selection.survival_relief import SurvivalReliefF
from survrelief.storage.model_files import load, save
from survrelief.storage.run_folder import StudyResult
from survrelief.workflow import run_study, validate_model

__all__ = [
    "Cohort",
    "CoxPH",
    "DataError",
    "FitWarning",
    "HybridEnsemble",
    "IRelief",
    "RandomSurvivalForest",
    "Relief",
    "ReliefF",
    "StepFunction",
    "StudyModel",
    "StudyResult",
    "Surv",
    "SurvivalReliefF",
    "SurvivalTree",
    "UnseenLevelWarning",
    "brier_score",
    "censoring_table",
    "compare_concordance",
    "concordance",
    "load",
    "predict_cohort",
    "read_cohort",
    "read_expression",
    "read_table",
    "run_study",
    "save",
    "time_dependent_auc",
    "validate_model",
]
