"""Who benefits from a treatment: one ridge for prognosis and for what modifies the effect."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from survrelief.base.errors import DataError, listing
from survrelief.base.saved_state import saved
from survrelief.base.threads import blas_threads_for, thread_count
from survrelief.base.types import Array, Columns, Flags, Floats, Indices, Table
from survrelief.data.likelihood import Likelihood
from survrelief.data.response import outcome_or_response
from survrelief.models.cox.solver import fit_cox
from survrelief.models.encoding import TableEstimator, column_positions
from survrelief.models.ensemble.block_model import BlockModel
from survrelief.models.ensemble.block_ridge import Family, fit_clinical, fit_families
from survrelief.models.ensemble.clinical_basis import ClinicalBasis
from survrelief.models.ensemble.learners import RidgeLearner, Training
from survrelief.models.gene_space import BlockTable, GeneSpace

ARM_SD = 2.0
"""The prior standard deviation of the treatment's average log ratio. It only keeps that finite when
one arm has no event."""
BEND_WEIGHT = 1 / 3
"""The size expected of a bend in a variable's interaction, beside that of its straight line."""
_MODIFIER_ODDS = 1.0
"""The prior odds that the clinical variables modify the effect at all, and the same for genes."""
_LARGEST_SPREAD = 1.5
"""Of the log hazard that the ridge on the prognostic genes may add. With thousands of unrelated
genes, a few surprising events can favour a ridge that fits everyone, and hides any modifier."""
_N_SEARCHES = 3
"""For terms that stand out. A modifier often does so only once its own prognostic effect is in."""
_SLOPE_SD = 0.25
_LEAST_SLOPE = 0.1
"""The prior standard deviation of the calibration slope about 1, and a floor for it."""


class TrialEstimator(TableEstimator):
    """An estimator of a table in which one column holds the arms of a trial."""

    treatment: str | int
    control: Any

    def _learn_encoding(
        self, X: Table, code_numbers: bool = True, also_nominal: Columns = None
    ) -> Array:
        """The arms are levels, even if they are numbered."""
        names = getattr(X, "columns", None)
        n_columns = np.shape(X)[-1] if names is None else len(names)
        nominal = column_positions([self.treatment], names, n_columns, "treatment")
        self.treatment_column_ = int(nominal[0])
        strata = column_positions(also_nominal, names, n_columns, "strata")
        return super()._learn_encoding(X, code_numbers, np.append(nominal, strata))

    def _is_treated(self, X: Table, matrix: Array) -> Flags:
        """Of the training patients. By default the first of the two levels is the control."""
        table = X.clinical if isinstance(X, BlockTable) else X
        codes = matrix[:, self.treatment_column_]
        name = self._column_names()[self.treatment_column_]
        arms = self.encoding_.levels[self.treatment_column_]
        if (is_missing := np.isnan(codes)).any():
            row = is_missing.argmax()
            patient = table.index[row] if isinstance(table, pd.DataFrame) else row
            raise DataError(
                f"Patient {str(patient)!r} has no value in the treatment column {name!r}. Every"
                " patient needs an arm."
            )
        if len(arms) != 2:
            raise DataError(
                f"The treatment column {name!r} must hold two arms, but holds {listing(arms)}."
            )
        if self.control is None:
            return codes == 1
        if self.control not in arms:
            raise DataError(f"control is {self.control!r}, but {name!r} holds {listing(arms)}.")
        return codes != arms.index(self.control)


def treated_shares(is_treated: Array, strata: Indices) -> Floats:
    """Of each stratum's patients."""
    return np.bincount(strata, is_treated) / np.maximum(np.bincount(strata), 1)


class _TimesArm(GeneSpace):
    """A block's products with the centred arm. All comes from what the block has prepared."""

    def __init__(self, block: GeneSpace, arm: Floats) -> None:
        self._block = block
        self._arm = arm.astype(np.float32)[:, None]
        self.n_genes = block.n_genes

    @cached_property
    def z(self) -> Array:
        return self._block.z * self._arm

    @cached_property
    def gram(self) -> Array:
        return self._block.gram * self._arm * self._arm.T

    @cached_property
    def loadings(self) -> Array | None:
        return self._block.loadings

    @cached_property
    def features(self) -> Array:
        return self.z if self.loadings is None else self._block.features * self._arm


class _ScaledTerms(GeneSpace):
    """Centred terms as a block, with the sizes that they are given."""

    def __init__(self, terms: Floats) -> None:
        super().__init__(terms)
        self.z = terms.astype(np.float32)


@saved(
    "benefit_model",
    "prognosis_ modifiers_ average_log_ratio_ treatment_column_ treated_code_ treated_shares_",
    optional="assumed_arm_",
)
class BenefitModel(TrialEstimator, BlockModel):
    """Each patient's outlook under both arms of a randomised trial.

    The log hazard, or the log odds of a yes/no outcome, is

        prognosis(x) + (arm - share treated) x (average log ratio + modifiers(x)),

    where the arm is 0 or 1 and the share is that of the patient's stratum. Randomisation makes the
    centred arm independent of x, so an error in the prognosis does not pass for an interaction.
    Both functions are linear in smooth clinical terms and in standardised genes. Ridge penalties
    are chosen by marginal likelihood: for prognosis as in `HybridEnsemble`, and apart for clinical
    terms x arm and for genes x arm. Without evidence those two shrink towards the same relative
    effect for all. A term that stands out from its ridge gets a light penalty as well.

    The average log ratio, a calibration slope and the baseline come from each training patient's
    leave-one-out predictor. A competing event gets a model of its own, treatment included. This
    combination is survrelief's own, and ``benchmarks/treatment.py`` measures it.

    `predict` and the curves are for the arm that a row holds. The methods that compare the arms
    ignore that value, which may be missing.

    Parameters
    ----------
    clinical : list of names or positions, or "all"
        The clinical columns. All others but the treatment are genes, of which there may be none.
    treatment : name or position
        The column of the two arms, which must have been assigned at random.
    control : optional
        The control arm's value; by default the first level, or the lower number.
    blocks, strata, categorical, n_jobs
        As for `HybridEnsemble`.
    horizon : float, optional
        Follow-up is cut there.

    Attributes
    ----------
    average_log_ratio_ : float
        Of the treated over the controls, for a patient with the mean of every term.
    prognosis_, modifiers_
        The two functions. Each has ``clinical_coef``, and ``gene_coef`` per standard deviation.
    """

    assumed_arm_: bool | None = None

    def __init__(
        self,
        clinical: Columns = (),
        treatment: str | int = 0,
        *,
        control: Any = None,
        blocks: Mapping[str, Columns] | None = None,
        horizon: float | None = None,
        strata: str | int | None = None,
        categorical: Columns = None,
        n_jobs: int | None = None,
    ) -> None:
        self.clinical = clinical
        self.treatment = treatment
        self.control = control
        self.blocks = blocks
        self.horizon = horizon
        self.strata = strata
        self.categorical = categorical
        self.n_jobs = n_jobs

    def fit(self, X: Table, y: Any) -> Self:
        matrix, outcome = self._training_data(X, y if y is None else outcome_or_response(y, len(y)))
        is_treated = self._is_treated(X, matrix)
        self.treated_code_ = int(matrix[is_treated.argmax(), self.treatment_column_])
        by_stratum = treated_shares(is_treated, self._strata(matrix))
        if np.isin(by_stratum, (0, 1)).all():
            raise DataError("No stratum holds both arms, so they cannot be compared.")
        # The last share serves a new patient whose stratum is unknown.
        self.treated_shares_ = np.append(by_stratum, is_treated.mean())
        outcome = outcome.cut_at(self._end)
        if not outcome.event.any():
            raise DataError(f"Nobody has an event by the horizon, {self._end:g}.")
        training = self._training_set(X, matrix, outcome)
        with blas_threads_for(len(matrix)):
            if outcome.competing.any():
                other = replace(training, outcome=outcome.of_competing())
                self.competing_ = copy(self)._fit_cause(other)
            return self._fit_cause(training)

    @property
    def _end(self) -> float:
        return np.inf if self.horizon is None else self.horizon

    def _is_clinical(self) -> Flags:
        return super()._is_clinical() | (np.arange(self.n_features_in_) == self.treatment_column_)

    def _fit_cause(self, training: Training) -> Self:
        sets = training.outcome.risk_sets(n_threads=thread_count(self.n_jobs))
        arm = self._centred_arm(training.matrix)
        basis, terms = self._clinical_terms(training)
        sizes = _modifier_sizes(terms, basis.is_bend)
        clinical_block = [_TimesArm(_ScaledTerms(terms * sizes), arm)] if terms.size else []
        families = [
            Family(training.blocks, largest_spread=_LARGEST_SPREAD),
            Family([_TimesArm(block, arm) for block in training.blocks], _MODIFIER_ODDS),
            Family(list(clinical_block), _MODIFIER_ODDS),
        ]
        without_arm, penalty = fit_clinical(sets, sets.sorted(terms), basis.is_bend)
        leading = np.column_stack([terms, arm])
        penalty = np.append(penalty, ARM_SD**-2)
        base = fit_cox(sets, sets.sorted(leading), penalty, np.append(without_arm.coef, 0))
        fit = fit_families(sets, leading, penalty, base, families, _N_SEARCHES)

        beyond_average = fit.held_out - fit.clinical_coef[-1] * arm
        slope, self.average_log_ratio_ = _calibrated(sets, beyond_average, arm)
        n_blocks = len(training.blocks)
        by_block = [slope * coef for coef in fit.gene_coef]
        clinical_modifiers = by_block[-1] * sizes if clinical_block else np.empty(0)
        self.prognosis_ = RidgeLearner.of(
            training, basis, slope * fit.clinical_coef[:-1], by_block[:n_blocks]
        )
        self.modifiers_ = RidgeLearner.of(
            training, basis, clinical_modifiers, by_block[n_blocks : 2 * n_blocks]
        )
        held_out = slope * beyond_average + self.average_log_ratio_ * arm
        self._learn_baselines(training.matrix, training.outcome, held_out[:, None], (self._end,))
        return self

    def _clinical_terms(self, training: Training) -> tuple[ClinicalBasis, Floats]:
        """The arm's column is blanked, so that it gets no term in the basis."""
        is_clinical = training.is_clinical
        clinical = training.matrix[:, is_clinical]
        clinical[:, np.flatnonzero(is_clinical) == self.treatment_column_] = np.nan
        basis = ClinicalBasis.fit(clinical, training.n_levels[is_clinical] > 0)
        return basis, basis.expand(clinical)

    def with_arm(self, is_treated: bool) -> Self:
        """A view of this fitted model that gives every patient that arm."""
        model = copy(self)
        model.assumed_arm_ = bool(is_treated)
        if isinstance(self.competing_, BenefitModel):
            model.competing_ = self.competing_.with_arm(is_treated)
        return model

    def predict_log_ratio(self, X: Table) -> Floats:
        """The predictive score: each patient's log hazard ratio, or log odds ratio, of treatment
        over control."""
        return self._log_ratio(self._encode(X))

    def predict_prognosis(self, X: Table) -> Floats:
        """The prognostic score: the log hazard or odds, up to a constant, between the two arms."""
        return self.prognosis_.risk(self._encode(X), self.n_jobs)

    def predict_arm_risks(self, X: Table, times: ArrayLike | None = None) -> tuple[Floats, Floats]:
        """The probability of the event as rows x ``times``: under control, and under treatment."""
        control, treated = (
            self.with_arm(is_treated).predict_cumulative_incidence(X, times)
            for is_treated in (False, True)
        )
        return control, treated

    def predict_benefit(self, X: Table, times: ArrayLike | None = None) -> Floats:
        """Rows x ``times``: the fall in the event's probability under treatment. It follows the
        patient's risk even where the relative effect is the same for all."""
        control, treated = self.predict_arm_risks(X, times)
        return control - treated

    def _centred_arm(self, matrix: Array) -> Floats:
        """It is 0 for a patient whose arm is unknown."""
        share = self.treated_shares_[self._strata(matrix)]
        if self.assumed_arm_ is not None:
            return self.assumed_arm_ - share
        codes = matrix[:, self.treatment_column_]
        return np.where(np.isnan(codes), 0, (codes == self.treated_code_) - share)

    def _log_ratio(self, matrix: Array) -> Floats:
        return self.average_log_ratio_ + self.modifiers_.risk(matrix, self.n_jobs)

    def _risk(self, matrix: Array) -> Floats:
        prognosis = self.prognosis_.risk(matrix, self.n_jobs)
        return prognosis + self._centred_arm(matrix) * self._log_ratio(matrix)

    def _contributions(self, matrix: Array) -> tuple[Floats, float]:
        """A product of two centred factors is shared evenly between them."""
        arm = self._centred_arm(matrix)
        halves = self.modifiers_.contributions(matrix, self.n_jobs)[0] * arm[:, None] / 2
        parts = self.prognosis_.contributions(matrix, self.n_jobs)[0] + halves
        parts[:, self.treatment_column_] += halves.sum(axis=1) + self.average_log_ratio_ * arm
        return parts, 0.0


def _modifier_sizes(terms: Floats, is_bend: Flags) -> Floats:
    """Factors that make the terms' mean variance 1, as a block's is, and the bends the smaller."""
    if not terms.size:
        return np.empty(0)
    sizes = np.where(is_bend, BEND_WEIGHT, 1.0)
    return sizes / (np.sqrt(np.mean(np.square(terms * sizes))) or 1)


def _calibrated(sets: Likelihood, held_out: Floats, arm: Floats) -> tuple[float, float]:
    """The slope of the held-out predictors, and the arm's log ratio beside them.

    The joint fit's ratio is that between patients of one true prognosis. Among patients who only
    have one predicted prognosis it is nearer to 1, and that is the ratio which the curves need.
    """
    x = sets.sorted(np.column_stack([held_out - held_out.mean(), arm]))
    penalty = np.array([_SLOPE_SD, ARM_SD]) ** -2
    excess, log_ratio = fit_cox(sets, x, penalty, offset=x[:, 0]).coef
    return max(1 + float(excess), _LEAST_SLOPE), float(log_ratio)
