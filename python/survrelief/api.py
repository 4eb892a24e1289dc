"""The public names, which ``survrelief`` loads on first use."""

from survrelief.data.cohort import Cohort, read_cohort
from survrelief.errors import DataError, FitWarning, UnseenLevelWarning
from survrelief.estimators.cox import CoxPH
from survrelief.estimators.curves import StepFunction
from survrelief.estimators.forest import RandomSurvivalForest
from survrelief.estimators.hybrid import HybridEnsemble
from survrelief.estimators.irelief import IRelief
from survrelief.estimators.relief import Relief, ReliefF
from survrelief.metrics.concordance import compare_concordance, concordance
from survrelief.outcome import Surv, censoring_table
from survrelief.study.results import StudyResult
from survrelief.workflow import run_study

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
    "StudyResult",
    "Surv",
    "UnseenLevelWarning",
    "censoring_table",
    "compare_concordance",
    "concordance",
    "read_cohort",
    "run_study",
]
