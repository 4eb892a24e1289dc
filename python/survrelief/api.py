"""The public names, which ``survrelief`` loads on first use."""

from survrelief.data.cohort import Cohort
from survrelief.data.inspection import read_expression, read_table
from survrelief.data.reading import read_cohort
from survrelief.errors import DataError, FitWarning, UnseenLevelWarning
from survrelief.estimators.cox import CoxPH
from survrelief.estimators.curves import StepFunction
from survrelief.estimators.forest import RandomSurvivalForest
from survrelief.estimators.hybrid import HybridEnsemble
from survrelief.estimators.irelief import IRelief
from survrelief.estimators.relief import Relief, ReliefF
from survrelief.estimators.single_tree import SurvivalTree
from survrelief.estimators.survival_relief import SurvivalReliefF
from survrelief.metrics.at_horizon import brier_score, time_dependent_auc
from survrelief.metrics.concordance import compare_concordance, concordance
from survrelief.outcome import Surv, censoring_table
from survrelief.storage.model_files import load, save
from survrelief.study.model import StudyModel
from survrelief.study.new_patients import predict_cohort
from survrelief.study.results import StudyResult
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
