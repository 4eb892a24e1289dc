"""The usual table of hazard ratios: each variable alone, and all together."""

import numpy as np
import pandas as pd
from scipy import special

from survrelief.base.types import Array, Flags, Floats, Indices
from survrelief.data.outcome import Outcome
from survrelief.metrics.kaplan_meier import Z_95
from survrelief.models.cox.diagnostics import FittedTerms
from survrelief.models.cox.solver import fit_cox, independent_columns
from survrelief.models.encoding import encode_levels
from survrelief.study.information import NullModel, Shuffler

GENE_SCORE = "gene score (held out)"
COLUMNS = [
    "variable",
    "level",
    "reference",
    "unit",
    "analysis",
    "n_patients",
    "n_events",
    "hazard_ratio",
    "ci_low",
    "ci_high",
    "p_value",
    "p_proportional",
    "p_proportional_global",
    "adjusted_for",
]
OTHER_TERMS = "the other terms"
FLEXIBLE_TERMS = "clinical curves, steps and interactions"
_RIDGE = 1e-8
_LARGEST_SE = 10
"""Per unit of a term's range. Beyond it a coefficient is on its way to infinity."""
_FEWEST_EVENTS_PER_TERM = 2
_SMALLEST_REFERENCE = 0.1
_FEWEST_REFERENCE_EVENTS = 5
"""A first level with less than both that share of the patients and these events would make every
other level's interval useless."""
HELD_OUT_VARIANCE = 2
"""A cross-validated score's, over the usual one. Any two patients each help to score the other, so
where genes carry nothing their chance likeness counts twice. With a strong signal this is
cautious."""


def cox_rows(outcome: Outcome, x: Floats, names: Array) -> list[dict[str, float]]:
    """For each term of one unpenalised fit; empty where it cannot be estimated. Terms of one name
    share a test of proportional hazards."""
    rows: list[dict[str, float]] = [{} for _ in names]
    if not len(names) or outcome.event.sum() < _FEWEST_EVENTS_PER_TERM * len(names):
        return rows
    sets = outcome.risk_sets()
    span = np.where(np.ptp(x, axis=0) > 0, np.ptp(x, axis=0), np.inf)
    scaled = sets.sorted((x - x.mean(axis=0)) / span)
    null = np.zeros(len(x))
    estimable = np.flatnonzero(
        independent_columns(sets.information(scaled, null, sets.likelihood(null)[1]))
    )
    if not len(estimable):
        return rows
    penalty = np.full(len(estimable), _RIDGE)
    fit = fit_cox(sets, scaled[:, estimable], penalty, tolerance=1e-11)
    errors = np.sqrt(np.diag(fit.covariance()))
    terms = FittedTerms(outcome, sets, scaled[:, estimable], fit.coef)
    trends = terms.trend_tests(pd.factorize(names)[0][estimable], penalty)["p"]
    errors[names[estimable] == GENE_SCORE] *= np.sqrt(HELD_OUT_VARIANCE)
    for k, code, coef, se in zip(
        estimable, pd.factorize(names)[0][estimable], fit.coef, errors, strict=True
    ):
        if se < _LARGEST_SE:
            rows[k] = _wald(coef / span[k], se / span[k]) | {
                "p_proportional": trends.loc[code],
                "p_proportional_global": trends.loc["GLOBAL"],
            }
    return rows


def _wald(coef: float, standard_error: float) -> dict[str, float]:
    with np.errstate(over="ignore"):
        ratio, low, high = np.exp(coef + np.array([0, -Z_95, Z_95]) * standard_error)
    p_value = 2 * special.ndtr(-abs(coef / standard_error))
    return {"hazard_ratio": ratio, "ci_low": low, "ci_high": high, "p_value": p_value}


def _terms(column: pd.Series, event: Flags) -> tuple[Floats, list[dict[str, object]]]:
    """A numeric column is counted in ``unit``, a power of ten that suits it. Levels are held
    against the first, or against the commonest if the first has too little data."""
    if column.dtype.kind == "f":
        is_measured = column.nunique() > 5 and column.name != GENE_SCORE
        unit = 10 ** np.floor(np.log10(2.5 * column.std())) if is_measured else 1
        return column.to_numpy()[:, None] / unit, [{"variable": column.name, "unit": unit}]
    shares = column.value_counts(normalize=True, sort=False)
    shares = shares[shares > 0]
    reference = shares.index[0]
    n_events = event[(column == reference).to_numpy()].sum()
    if shares.iloc[0] < _SMALLEST_REFERENCE and n_events < _FEWEST_REFERENCE_EVENTS:
        reference = shares.idxmax()
    levels = shares.index.drop(reference)
    x = np.where(
        column.isna().to_numpy()[:, None],
        np.nan,
        column.to_numpy(object)[:, None] == levels.to_numpy(object),
    )
    return x, [
        {"variable": column.name, "level": level, "reference": reference, "unit": 1}
        for level in levels
    ]


def hazard_ratios(
    variables: pd.DataFrame, outcome: Outcome, groups: Indices | None = None
) -> pd.DataFrame:
    """Each ratio is per ``unit`` of a numeric variable, or against the ``reference`` level. Each
    fit takes the patients who have all of its variables.

    The multivariable ratio of `GENE_SCORE` comes from the model of the test of information, with
    its ``groups``. Beside straight lines alone, the score would get the credit for every curve and
    interaction that the genes echo.
    """
    parts = [
        _terms(column, outcome.event) for _, column in variables.items() if column.nunique() > 1
    ]
    fits = [("univariable", [part]) for part in parts] + [("multivariable", parts)] * bool(parts)
    rows = []
    for analysis, fitted in fits:
        x = np.hstack([x for x, _ in fitted])
        terms = [term for _, labels in fitted for term in labels]
        known = np.flatnonzero(~np.isnan(x).any(axis=1))
        names = np.array([term["variable"] for term in terms], dtype=object)
        for term, ratio in zip(terms, cox_rows(outcome[known], x[known], names), strict=True):
            row = term | ratio
            row["analysis"] = analysis
            row["n_patients"] = len(known)
            row["n_events"] = outcome.event[known].sum()
            if len(fitted) > 1:
                row["adjusted_for"] = OTHER_TERMS
                if term["variable"] == GENE_SCORE and ratio:
                    labels = None if groups is None else groups[known]
                    row.update(_adjusted_gene_score(variables.iloc[known], outcome[known], labels))
                    row["adjusted_for"] = FLEXIBLE_TERMS
            rows.append(row)
    text_columns = dict.fromkeys(["level", "reference", "adjusted_for"], object)
    return pd.DataFrame(rows, columns=COLUMNS).astype(text_columns)


def _adjusted_gene_score(
    variables: pd.DataFrame, outcome: Outcome, groups: Indices | None
) -> dict[str, float]:
    clinical, n_levels = encode_levels(variables.drop(columns=GENE_SCORE))
    null = NullModel.of(clinical, n_levels, outcome, Shuffler.of(outcome, groups))
    effect = null.score_effect(variables[GENE_SCORE].to_numpy())
    return _wald(effect.coef, effect.standard_error * np.sqrt(HELD_OUT_VARIANCE))
