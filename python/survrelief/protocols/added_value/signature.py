"""The short signature: its selector and length are chosen inside each fold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from survrelief._types import Indices
from survrelief.cohort import Cohort
from survrelief.evaluation.contrasts import gain_figures
from survrelief.evaluation.inference import interval_name
from survrelief.evaluation.scoring import SIGNATURE
from survrelief.evaluation.splits import Split
from survrelief.execution.tasks import Tables
from survrelief.horizons import Horizon
from survrelief.metrics.concordance import concordance
from survrelief.models.cox.solver import RiskSets, fit_cox
from survrelief.models.tabular import coded
from survrelief.protocols.added_value.folds import HYBRID, hybrid_pair, ranked, score_models
from survrelief.selection.filters import RANDOM, SELECTORS, TrainingGenes, best_genes

COLUMNS = [
    "feature",
    "rank",
    "selection_frequency",
    "direction",
    "adjusted_hazard_ratio",
    "ci_low_after_selection",
    "ci_high_after_selection",
]

_SIGNATURE_SD = 0.5
"""The prior spread of the log hazard that a signature adds, whatever its length."""
_SHARE_TO_KEEP = 0.75


def _length_curves(
    cohort: Cohort, split: Split, horizon: Horizon, lengths: list[int], n_threads: int
) -> tuple[pd.DataFrame, dict[str, Indices]]:
    """Held-out C of every selector and length, and each selector's ranking.

    The model is a ridge Cox fit of the clinical risk and the genes, which is cheap enough to
    repeat.
    """
    data = TrainingGenes(cohort, split.train, horizon, split.seed, n_threads)
    clinical, y = data.clinical, cohort.outcome(split.test, horizon.time)
    clinical_risk = (
        clinical.basis.expand(coded(cohort.clinical.iloc[split.test])[0]) @ clinical.fit.coef
    )
    z_test = data.scaling(cohort.genes[split.test])
    rankings = {selector: best_genes(data, selector, lengths[-1]) for selector in SELECTORS}
    risks = {("none", 0): clinical_risk}
    for selector, ranking in rankings.items():
        for length in lengths:
            genes = ranking[:length]
            x = np.column_stack([clinical.fit.predictor, data.z[:, genes]])
            penalty = np.append(1.0, np.full(length, length / _SIGNATURE_SD**2))
            coef = fit_cox(data.sets, x, penalty, np.eye(length + 1)[0], 1e-5).coef
            risks[selector, length] = coef[0] * clinical_risk + z_test[:, genes] @ coef[1:]
    rows = [
        (*setting, concordance(y["time"], y["event"], risk, n_jobs=1).estimate)
        for setting, risk in risks.items()
    ]
    return pd.DataFrame(rows, columns=["selector", "length", "c_harrell"]), rankings


def _best_setting(curves: pd.DataFrame) -> tuple[str, int]:
    """Of equally good settings, the shortest."""
    eligible = curves[(curves["length"] > 0) & (curves["selector"] != RANDOM)]
    length, selector = eligible.groupby(["length", "selector"])["c_harrell"].mean().idxmax()
    return selector, int(length)


def fit_signature_fold(
    cohort: Cohort,
    n_threads: int,
    split: Split,
    inner: list[Split],
    horizon: Horizon,
    lengths: list[int],
) -> Tables:
    # Ranks are free of the outcome, so the inner folds share the outer fold's.
    cohort = ranked(cohort, split.train, n_threads)
    inner_curves = pd.concat(
        _length_curves(cohort, s, horizon, lengths, n_threads)[0] for s in inner
    )
    curves, rankings = _length_curves(cohort, split, horizon, lengths, n_threads)
    selector, length = _best_setting(inner_curves)
    *baseline, (_, _, _, learner) = hybrid_pair(cohort, split.seed, n_threads)
    tables = score_models(
        cohort,
        split,
        horizon,
        [*baseline, (HYBRID, SIGNATURE, rankings[selector][:length], learner)],
    )
    keys = {"repeat": split.repeat, "fold": split.fold}
    curves["inner_c_harrell"] = (
        inner_curves.groupby(["selector", "length"], sort=False)["c_harrell"].mean().to_numpy()
    )
    curves["is_chosen"] = (curves["selector"] == selector) & (curves["length"] == length)
    return {name: table[table["feature_set"] == SIGNATURE] for name, table in tables.items()} | {
        "signature_lengths": curves.assign(**keys),
        "fold_signatures": pd.DataFrame({"gene": rankings[selector][:length]}).assign(**keys),
    }


def stability(frequency: np.ndarray, n_lists: int) -> float:
    """Nogueira, Sechidis and Brown's index (2018): 1 for identical lists, 0 for random ones."""
    by_chance = frequency.mean() * (1 - frequency.mean())
    if by_chance == 0:
        return np.nan
    return float(1 - np.mean(frequency * (1 - frequency)) * n_lists / (n_lists - 1) / by_chance)


@dataclass(frozen=True)
class Signature:
    genes: Indices
    table: pd.DataFrame
    summary: dict[str, Any]
    calibration_slope: float
    """Of held-out signature risks. Below 1, it shows how much selection overfits."""


def final_signature(
    cohort: Cohort,
    tables: Tables,
    horizon: Horizon,
    full: dict[str, Any],
    baseline: pd.DataFrame | None,
    n_horizons: int,
    seed: int,
    n_threads: int,
) -> Signature:
    """On all patients, with the setting that the inner folds favour on average."""
    curves = tables["signature_lengths"]
    selector, length = _best_setting(curves.assign(c_harrell=curves["inner_c_harrell"]))
    data = TrainingGenes(cohort, np.arange(len(cohort)), horizon, seed, n_threads)
    genes = best_genes(data, selector, length)
    n_lists = int(curves["is_chosen"].sum())
    # Each fold's own list, whichever selector and length it chose.
    listed = tables["fold_signatures"]["gene"]
    frequency = np.bincount(listed, minlength=len(cohort.gene_names)) / n_lists
    rows = [
        [cohort.gene_names[gene], rank, frequency[gene], *_adjusted_effect(data, gene)]
        for rank, gene in enumerate(genes, 1)
    ]
    scores, predictions = (
        tables[name][tables[name]["feature_set"] == SIGNATURE] for name in ("scores", "predictions")
    )
    gain = gain_figures(cohort, baseline, scores, n_horizons)
    summary = {
        "horizon": horizon.time,
        "label": horizon.label,
        "selector": selector,
        "length": length,
        "stability": stability(frequency, n_lists),
    } | gain
    summary["keeps_gain"] = bool(
        full["genes_add_value"]
        and gain["delta"] >= _SHARE_TO_KEEP * full["delta"]
        and gain["p_value"] < 0.05
    )
    summary["sentence"] = _sentence(summary, full, n_horizons)
    return Signature(
        genes, pd.DataFrame(rows, columns=COLUMNS), summary, _calibration_slope(predictions)
    )


def _adjusted_effect(data: TrainingGenes, gene: int) -> list[Any]:
    """The hazard ratio per standard deviation, adjusted for the clinical variables alone."""
    clinical = data.clinical
    fit = fit_cox(
        data.sets,
        np.column_stack([clinical.terms, data.z[:, gene]]),
        np.append(clinical.penalty, 0.01),
        np.append(clinical.fit.coef, 0),
        1e-9,
    )
    coef, margin = fit.coef[-1], special.ndtri(0.975) / fit.factor[-1, -1]
    return [
        "higher risk" if coef > 0 else "lower risk",
        *np.exp([coef, coef - margin, coef + margin]),
    ]


def _calibration_slope(predictions: pd.DataFrame) -> float:
    centred = predictions["risk"] - predictions.groupby(["repeat", "fold"])["risk"].transform(
        "mean"
    )
    rows = predictions.assign(risk=centred).sort_values("time", kind="stable")
    sets = RiskSets(rows["time"].to_numpy(), rows["event"].to_numpy() == 1)
    return float(np.clip(fit_cox(sets, rows[["risk"]].to_numpy(), np.ones(1)).coef[0], 0.05, 1))


def _sentence(signature: dict[str, Any], full: dict[str, Any], n_horizons: int) -> str:
    low, high = signature["delta_ci"]
    change = (
        f"At {signature['label']}, one chosen inside the folds changes C by"
        f" {signature['delta']:+z.3f} ({interval_name(n_horizons)} {low:+z.3f} to {high:+z.3f})."
    )
    if signature["keeps_gain"]:
        return (
            f"A short signature keeps the gain. {change} On all patients it has"
            f" {signature['length']} genes."
        )
    lead = (
        "No short signature is shown to keep the gain"
        if full["genes_add_value"]
        else "With no gain shown, no short signature can be said to keep one"
    )
    return f"{lead}, so the {signature['length']} genes listed are only leads. {change}"
