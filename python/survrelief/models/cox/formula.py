"""A shrunken Cox model that is short enough to print, and to apply with a calculator."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from survrelief.base.saved_state import saved
from survrelief.base.types import Array, Columns, Floats, Indices, Table
from survrelief.data.outcome import Outcome
from survrelief.models.cox.learned_penalties import fit_with_learned_penalties
from survrelief.models.cox.solver import fit_cox
from survrelief.models.curves import Curve
from survrelief.models.design import row_sums, sums_by_column
from survrelief.models.ensemble.clinical_basis import skewness
from survrelief.models.hazards import ProportionalHazardsModel, risk_thirds
from survrelief.models.tails import tail_means

SIGNATURE_SD = 0.5
"""The prior spread of the log hazard that a signature adds, whatever its length. The written
model starts from it, and then learns its genes' penalty, so that strong genes keep their size."""
_CLINICAL_SD = 0.35
"""That of a clinical term, per standard deviation; a level gets twice as much."""
_SKEWED = 1
_TAIL = 0.02
"""Values are held between the means of this share of the lowest and of the highest, which lie near
the 1st and 99th percentiles and are no one patient's."""
_DIGITS = 4
"""Every constant is rounded to so many significant digits, so the printed model is the model."""
_TOLERANCE = 1e-9
_N_STEPS = 10
"""With competing events the two hazards are combined step by step, at so many times, the
horizons and the evaluation times."""


@saved("formula_terms", "column level lower upper shift center scale")
@dataclass(frozen=True)
class Terms:
    """A term is (value - center) / scale, and 0 where its column is missing. The value is whether
    the column has the ``level``; or else the column held between ``lower`` and ``upper``, and
    ln(that + ``shift``) if there is a shift. Whatever does not apply is NaN."""

    column: Indices
    level: Floats
    lower: Floats
    upper: Floats
    shift: Floats
    center: Floats
    scale: Floats

    def expand(self, matrix: Array) -> Floats:
        cells = matrix[:, self.column].astype(float)
        held = np.clip(cells, self.lower, self.upper)
        values = np.where(np.isnan(self.shift), held, np.log(held + self.shift))
        values = np.where(np.isnan(self.level), values, cells == self.level)
        return np.where(np.isnan(cells), 0, (values - self.center) / self.scale)


def _rounded(value: float, spread: float = 0.0) -> float:
    """With more digits if the value is far from zero, by the measure of its ``spread``."""
    extra = int(max(np.log10(abs(value) / spread), 0)) if spread and value else 0
    return float(f"{value:.{_DIGITS + extra}g}")


def _numeric_term(known: Floats, is_gene: bool) -> list[float]:
    lower, upper = tail_means(known, _TAIL)
    lower, upper = _rounded(lower, upper - lower), _rounded(upper, upper - lower)
    values = np.clip(known, lower, upper)
    shift = np.nan
    if not is_gene and lower >= 0 and len(np.unique(values)) > 5 and skewness(values) > _SKEWED:
        shift = 0.0 if lower > 0 else float(f"{np.median(values[values > 0]) / 2:.1g}")
        values = np.log(values + shift)
    center = _rounded(values.mean(), values.std())
    return [np.nan, lower, upper, shift, center, _rounded(values.std()) if is_gene else 1.0]


@saved("formula_cox", "terms_ is_gene_ coef_")
class FormulaCox(ProportionalHazardsModel):
    """Each numeric column is one term, and each level another. Columns not in ``clinical`` are
    genes. It is fitted up to the last of the ``horizons``. With competing events its curves are
    exact at those and at the ``evaluation_times``, and straight between steps."""

    def __init__(
        self,
        clinical: Columns = (),
        horizons: Sequence[float] = (np.inf,),
        *,
        strata: str | None = None,
        evaluation_times: Sequence[float] = (),
    ) -> None:
        self.clinical = clinical
        self.horizons = horizons
        self.strata = strata
        self.evaluation_times = evaluation_times

    categorical = None
    n_jobs = 1

    def fit(self, X: Table, y: Any) -> Self:
        matrix, outcome = self._training_data(X, y)
        is_clinical = self._mask(self.clinical, "clinical")
        rows = []
        for j, column in enumerate(matrix.T.astype(float)):
            known = column[~np.isnan(column)]
            if j == self.stratum_column_ or len(np.unique(known)) < 2:
                continue
            if j not in self.encoding_.levels:
                rows.append(
                    [
                        j,
                        *_numeric_term(
                            known + self.encoding_.offsets.get(j, 0), not is_clinical[j]
                        ),
                    ]
                )
            for level in range(self.encoding_.n_levels[j]):
                rows.append(
                    [j, level, np.nan, np.nan, np.nan, _rounded(np.mean(known == level)), 1]
                )
        column, *constants = np.array(rows).reshape(-1, 7).T.copy()
        self.terms_ = Terms(column.astype(np.intp), *constants)
        self.is_gene_ = ~is_clinical[self.terms_.column]
        self._fit_causes(matrix, outcome, 1.0)
        return self

    def shrink(self, slope: float, X: Table, y: Any) -> Self:
        """Scale the genes' part by a calibration slope from outside the training data, and fit the
        clinical terms and the baseline again around it."""
        matrix = self._encode(X)
        self._fit_causes(matrix, self._stratified(Outcome.of(y), matrix), slope)
        return self

    def _fit_causes(self, matrix: Array, outcome: Outcome, gene_slope: float) -> None:
        outcome = outcome.cut_at(self.horizons[-1])
        self.competing_ = None
        self.fit_cause(matrix, outcome.cause_specific(), gene_slope)
        if outcome.competing.any():
            other = copy(self)
            other.fit_cause(matrix, outcome.of_competing(), 1.0)
            self.competing_ = other
            steps = self._steps(outcome)
            for model in (self, other):
                model.baselines_ = [[baseline.on_grid(steps)] for (baseline,) in model.baselines_]
        horizons = np.asarray(self.horizons, dtype=float)
        self._cut_strata_by_incidence(matrix, outcome, self._predictors(matrix), horizons)

    def _steps(self, outcome: Outcome) -> Floats:
        """They end at the last horizon, if there is one: the longest follow-up is a patient's."""
        last = self.horizons[-1] if np.isfinite(self.horizons[-1]) else outcome.time.max()
        exact = np.minimum([*self.horizons, *self.evaluation_times], last)
        return np.union1d(np.linspace(0, last, _N_STEPS + 1)[1:], exact)

    def fit_cause(self, matrix: Array, outcome: Outcome, gene_slope: float) -> None:
        """The part of `fit` that each cause needs, on the encoded matrix."""
        x = self._expanded(matrix)
        is_level = ~np.isnan(self.terms_.level)
        penalty = np.where(is_level, 0.5, x.std(axis=0)) ** 2 / _CLINICAL_SD**2
        penalty[self.is_gene_] = self.is_gene_.sum() / SIGNATURE_SD**2
        sets = outcome.risk_sets()
        fit, _ = fit_with_learned_penalties(
            sets, sets.sorted(x), penalty, [self.is_gene_], _TOLERANCE
        )
        coef = fit.coef
        if gene_slope != 1:
            coef[self.is_gene_] *= gene_slope
            genes = sets.sorted(x[:, self.is_gene_] @ coef[self.is_gene_])
            rest = ~self.is_gene_
            coef[rest] = fit_cox(sets, sets.sorted(x[:, rest]), penalty[rest], offset=genes).coef
        for j in np.unique(self.terms_.column[is_level]):
            levels = np.flatnonzero(self.terms_.column == j)
            commonest = levels[self.terms_.center[levels].argmax()]
            coef[levels] -= coef[commonest]
        self.coef_ = np.array([_rounded(value) for value in coef])
        self.risk_cuts_ = risk_thirds(np.tile((x @ self.coef_)[:, None], len(self.horizons)))
        self._learn_baselines(matrix, outcome, (x @ self.coef_)[:, None])

    def _expanded(self, matrix: Array) -> Floats:
        offsets = [self.encoding_.offsets.get(j, 0.0) for j in range(matrix.shape[1])]
        return self.terms_.expand(matrix + np.array(offsets))

    def _risk(self, matrix: Array) -> Floats:
        return row_sums(self._expanded(matrix), self.coef_)

    def _curves(self, matrix: Array, times: Floats, kind: Curve) -> Floats:
        if self.competing_ is None:
            return super()._curves(matrix, times, kind)
        # Held level between so few steps, a curve would understate the risk.
        steps = np.union1d(0, self.baselines_[0][0].times)
        curves = super()._curves(matrix, steps, kind)
        return np.array([np.interp(times, steps, curve) for curve in curves])

    def _contributions(self, matrix: Array) -> tuple[Floats, float]:
        parts = self._expanded(matrix) * self.coef_
        return sums_by_column(parts, self.terms_.column, self.n_features_in_), 0.0

    def predict_at_horizons(self, X: Table) -> Floats:
        return np.tile(self.predict(X)[:, None], len(self.horizons))

    def gene_scores(self, X: Table) -> Floats:
        scores = row_sums(self._expanded(self._encode(X)), self.coef_ * self.is_gene_)
        return np.tile(scores[:, None], len(self.horizons))

    def gene_sizes(self) -> pd.Series:
        names = self._column_names()[self.terms_.column]
        return pd.Series(np.abs(self.coef_), names)[self.is_gene_]

    def written(self, times: Sequence[float]) -> pd.DataFrame:
        """The whole model: a row per term, and per stratum and time, for each cause."""
        terms = pd.DataFrame(vars(self.terms_))
        levels = self.encoding_.levels
        terms["level"] = [
            np.nan if np.isnan(code) else str(levels[j][int(code)])
            for j, code in zip(self.terms_.column, self.terms_.level, strict=True)
        ]
        terms["column"] = self._column_names()[self.terms_.column]
        parts = []
        for cause, model in (("event", self), ("competing", self.competing_)):
            if not isinstance(model, FormulaCox):
                continue
            kind = np.where(self.is_gene_, "gene", "clinical")
            parts.append(terms.assign(cause=cause, kind=kind, coefficient=model.coef_))
            for stratum, (baseline,) in enumerate(model.baselines_):
                at = np.union1d(times, baseline.times if self.competing_ else [])
                rows: dict[str, Any] = {"cause": cause, "kind": "baseline", "time": at}
                rows["cumulative_hazard"] = baseline.hazards(np.zeros(1), at)[0]
                if self.stratum_column_ is not None:
                    rows |= {
                        "column": self.strata,
                        "level": str(levels[self.stratum_column_][stratum]),
                    }
                parts.append(pd.DataFrame(rows))
        order = ["cause", "kind", *terms.columns, "coefficient", "time", "cumulative_hazard"]
        records = [row for part in parts for row in part.to_dict("records")]
        return pd.DataFrame(records, columns=order).astype({"column": object, "level": object})
