"""The short signature: its selector and length are chosen inside each fold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from survrelief._types import Indices
from survrelief.blocks import GENES
from survrelief.cohort import Cohort
from survrelief.evaluation.arms import SIGNATURE, Arm, Fold, score_arms
from survrelief.evaluation.contrasts import Contrast, HeldOut
from survrelief.evaluation.learners import HYBRID, default_learner
from survrelief.evaluation.scoring import Tables
from survrelief.evaluation.splits import Split
from survrelief.horizons import Horizon
from survrelief.metrics.concordance import concordance_of
from survrelief.metrics.kaplan_meier import Z_95
from survrelief.models.cox.solver import fit_cox
from survrelief.models.encoding import encode_levels
from survrelief.selection.filters import TrainingGenes
from survrelief.selection.registry import Selector

COLUMNS = [
    *("feature", "rank", "selection_frequency", "direction", "adjusted_hazard_ratio"),
    *("ci_low_after_selection", "ci_high_after_selection"),
]
ARM = Arm(HYBRID, SIGNATURE, default_learner, (GENES,))

_SIGNATURE_SD = 0.5
"""The prior spread of the log hazard that a signature adds, whatever its length."""
_SHARE_TO_KEEP = 0.75
_LEAST_SLOPE = 0.05
"""So that shrinking never erases the order of the risks."""


def _length_curves(
    fold: Fold, selectors: dict[str, Selector], lengths: list[int]
) -> tuple[pd.DataFrame, dict[str, Indices]]:
    """Held-out C of every selector and length, and each selector's ranking.

    The model is a ridge Cox fit of the clinical risk and the genes, which is cheap enough to
    repeat.
    """
    cohort = fold.cohort
    test = fold.split.test
    data = fold.training_genes()
    clinical = data.clinical
    terms = clinical.basis.expand(encode_levels(cohort.clinical.iloc[test])[0])
    clinical_risk = terms @ clinical.fit.coef
    z_test = data.scaling(cohort.expression.values[test])
    rankings = {
        name: selector.best_genes(data, lengths[-1]) for name, selector in selectors.items()
    }
    risks = {("none", 0): clinical_risk}
    for selector, ranking in rankings.items():
        for length in lengths:
            genes = ranking[:length]
            x = np.column_stack([clinical.fit.predictor, data.z[:, genes]])
            penalty = np.append(1.0, np.full(length, length / _SIGNATURE_SD**2))
            coef = fit_cox(data.sets, x, penalty, np.eye(length + 1)[0], 1e-5).coef
            risks[selector, length] = coef[0] * clinical_risk + z_test[:, genes] @ coef[1:]
    outcome = cohort.outcome[test].cut_at(fold.horizon.time)
    rows = [(*setting, concordance_of(outcome, risk).estimate) for setting, risk in risks.items()]
    return pd.DataFrame(rows, columns=["selector", "length", "c_harrell"]), rankings


def _best_setting(curves: pd.DataFrame, selectors: dict[str, Selector]) -> tuple[str, int]:
    """Of equally good settings, the shortest."""
    eligible = curves["selector"].isin([name for name, s in selectors.items() if not s.is_control])
    means = curves[eligible].groupby(["length", "selector"])["inner_c_harrell"].mean()
    length, selector = means.idxmax()
    return selector, int(length)


def fit_signature_fold(
    cohort: Cohort,
    n_threads: int,
    split: Split,
    inner: list[Split],
    horizon: Horizon,
    lengths: list[int],
    selectors: dict[str, Selector],
) -> Tables:
    # Ranks are free of the outcome, so the inner folds share the outer fold's.
    fold = Fold(cohort, split, [horizon], n_threads).ranked()
    curves, rankings = _length_curves(fold, selectors, lengths)
    inner_curves = [_length_curves(replace(fold, split=s), selectors, lengths)[0] for s in inner]
    curves["inner_c_harrell"] = np.mean([table["c_harrell"] for table in inner_curves], axis=0)
    selector, length = _best_setting(curves, selectors)
    curves["is_chosen"] = (curves["selector"] == selector) & (curves["length"] == length)
    genes = rankings[selector][:length]
    keys = {"repeat": split.repeat, "fold": split.fold}
    return score_arms(fold, [replace(ARM, selector=lambda _: genes)]) | {
        "signature_lengths": curves.assign(**keys),
        "fold_signatures": pd.DataFrame({"gene": genes}).assign(**keys),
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


def final_signature(
    data: TrainingGenes, selectors: dict[str, Selector], tables: Tables
) -> Signature:
    """On all patients, with the setting that the inner folds favour on average."""
    curves = tables["signature_lengths"]
    selector, length = _best_setting(curves, selectors)
    genes = selectors[selector].best_genes(data, length)
    names = data.cohort.expression.names
    n_lists = int(curves["is_chosen"].sum())
    # Each fold's own list, whichever selector and length it chose.
    frequency = np.bincount(tables["fold_signatures"]["gene"], minlength=len(names)) / n_lists
    rows = [
        [names[gene], rank, frequency[gene], *_adjusted_effect(data, gene)]
        for rank, gene in enumerate(genes, 1)
    ]
    summary = {
        "horizon": data.horizon.time,
        "label": data.horizon.label,
        "selector": selector,
        "length": length,
        "stability": stability(frequency, n_lists),
    }
    return Signature(genes, pd.DataFrame(rows, columns=COLUMNS), summary)


def gain_kept(full: Contrast, held_out: HeldOut, n_horizons: int) -> dict[str, Any]:
    whole = full.gain(held_out, n_horizons)
    gain = replace(full, arm=ARM).gain(held_out, n_horizons)
    is_kept = whole.is_shown and gain.is_shown and gain.delta >= _SHARE_TO_KEEP * whole.delta
    return gain.fields() | {"keeps_gain": is_kept}


def _adjusted_effect(data: TrainingGenes, gene: int) -> list[Any]:
    """The hazard ratio per standard deviation, adjusted for the clinical variables alone."""
    clinical = data.clinical
    x = np.column_stack([clinical.terms, data.z[:, gene]])
    start = np.append(clinical.fit.coef, 0)
    fit = fit_cox(data.sets, x, np.append(clinical.penalty, 0.01), start, 1e-9)
    coef = fit.coef[-1]
    margin = Z_95 / fit.factor[-1, -1]
    direction = "higher risk" if coef > 0 else "lower risk"
    return [direction, *np.exp([coef, coef - margin, coef + margin])]


def calibration_slope(held_out: HeldOut) -> float:
    """Of the held-out signature risks. Below 1, it shows how much selection overfits."""
    rows = held_out.of(ARM)
    centred = rows["risk"] - rows.groupby(["repeat", "fold"])["risk"].transform("mean")
    sets = held_out.outcome[held_out.cohort.clinical.index.get_indexer(rows["id"])].risk_sets()
    slope = fit_cox(sets, sets.sorted(centred.to_numpy())[:, None], np.ones(1)).coef[0]
    return float(np.clip(slope, _LEAST_SLOPE, 1))
