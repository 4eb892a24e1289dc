"""The usual table of hazard ratios: each variable alone, and all together."""

import numpy as np
import pandas as pd
from scipy import special

from survrelief._types import Array, Floats
from survrelief.metrics.kaplan_meier import Z_95
from survrelief.models.cox.diagnostics import FittedTerms
from survrelief.models.cox.solver import fit_cox, independent_columns
from survrelief.outcome import Outcome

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
]
_RIDGE = 1e-8
_LARGEST_SE = 10
"""Per unit of a term's range. Beyond it a coefficient is on its way to infinity."""
_FEWEST_EVENTS_PER_TERM = 2
_SMALLEST_REFERENCE = 0.1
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
    kept = np.flatnonzero(
        independent_columns(sets.information(scaled, null, sets.likelihood(null)[1]))
    )
    if not len(kept):
        return rows
    penalty = np.full(len(kept), _RIDGE)
    fit = fit_cox(sets, scaled[:, kept], penalty, tolerance=1e-11)
    errors = np.sqrt(np.diag(fit.covariance()))
    terms = FittedTerms(outcome, sets, scaled[:, kept], fit.coef)
    trends = terms.trend_tests(pd.factorize(names)[0][kept], penalty)["p"]
    errors[names[kept] == GENE_SCORE] *= np.sqrt(HELD_OUT_VARIANCE)
    for k, code, coef, se in zip(kept, pd.factorize(names)[0][kept], fit.coef, errors, strict=True):
        if se < _LARGEST_SE:
            with np.errstate(over="ignore"):
                ratios = np.exp((coef + np.array([0, -Z_95, Z_95]) * se) / span[k])
            rows[k] = dict(zip(("hazard_ratio", "ci_low", "ci_high"), ratios, strict=True))
            rows[k] |= {
                "p_value": 2 * special.ndtr(-abs(coef / se)),
                "p_proportional": trends.loc[code],
                "p_proportional_global": trends.loc["GLOBAL"],
            }
    return rows


def _terms(column: pd.Series) -> tuple[Floats, list[dict[str, object]]]:
    """Against the first level, or the commonest if the first is rare. ``unit`` is a power of ten
    that suits a numeric column; the ratio itself is per one."""
    if column.dtype.kind == "f":
        unit = 10 ** np.floor(np.log10(2.5 * column.std())) if column.nunique() > 5 else 1
        return column.to_numpy()[:, None], [{"variable": column.name, "unit": unit}]
    shares = column.value_counts(normalize=True, sort=False)
    shares = shares[shares > 0]
    reference = shares.index[0] if shares.iloc[0] >= _SMALLEST_REFERENCE else shares.idxmax()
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


def hazard_ratios(variables: pd.DataFrame, outcome: Outcome) -> pd.DataFrame:
    """Each fit takes the patients who have all of its variables."""
    parts = [_terms(column) for _, column in variables.items() if column.nunique() > 1]
    fits = [("univariable", [part]) for part in parts] + [("multivariable", parts)] * bool(parts)
    rows = []
    for analysis, own in fits:
        x = np.hstack([x for x, _ in own])
        terms = [term for _, labels in own for term in labels]
        known = np.flatnonzero(~np.isnan(x).any(axis=1))
        about = {
            "analysis": analysis,
            "n_patients": len(known),
            "n_events": outcome.event[known].sum(),
        }
        ratios = cox_rows(
            outcome[known], x[known], np.array([term["variable"] for term in terms], dtype=object)
        )
        rows += [term | about | ratio for term, ratio in zip(terms, ratios, strict=True)]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"level": object, "reference": object})
