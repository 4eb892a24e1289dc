"""Upgrades format 1, which stored each object as its class's name and all of its attributes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survrelief.base.saved_state import saved
from survrelief.base.types import Array, Floats, Indices
from survrelief.models.chained import ChainedModels
from survrelief.models.ensemble.learners import ForestLearner, RidgeLearner
from survrelief.models.ensemble.stage import Stage
from survrelief.models.gene_space import GeneScaling
from survrelief.prepare.block_schema import BlockSchema
from survrelief.prepare.gene_range import GeneRange
from survrelief.prepare.number_range import NumberRange
from survrelief.prepare.schema import Schema
from survrelief.prepare.training_patients import FEWEST_TO_RESCALE
from survrelief.readers.blocks import GENES, Depth
from survrelief.readers.cells import words_of
from survrelief.readers.missing import remembered_codes
from survrelief.storage import format_2

_TAGS = {
    "CoxPH": "cox",
    "IRelief": "irelief",
    "Preparation": "grid_preparation",
    "RandomSurvivalForest": "forest",
    "ReliefF": "relieff",
    "SurvivalReliefF": "survival_relieff",
    "SurvivalTree": "tree",
    "TreeArrays": "trees",
}
"""Any other class's tag is its name in snake case."""


def upgraded(name: str, attributes: dict[str, Any]) -> Any:
    """Today's object for one of format 1. The objects inside it are already upgraded."""
    if "encoding_" in attributes:
        attributes = _estimator_state(name, attributes)
    if name == "StudyModel":
        ends = [horizon.time for horizon in attributes["horizons"]]
        for key in ("estimator", "clinical_estimator"):
            models = attributes.pop(key + "s")
            attributes[key] = CappedModels(ends, models) if models else None
        attributes["training_patients"] = attributes.pop("roster")
        attributes["gives_absolute_risk"] = not attributes["has_competing_events"]
        attributes["risk_cuts"] = None
    if name == "TreeArrays":
        attributes |= {"step_competing": np.empty(0), "leaf_weight": np.empty(0, np.float32)}
    if name == "Encoding":
        attributes |= {"offsets": {}, "numbered_names": []}
    if name == "Inputs":
        return _inputs(**attributes)
    if name == "Roster":
        state = {"hashed_ids": attributes.pop("hashed_ids")}
        state["profiles"] = ProfileSketches(**attributes)
        return format_2.upgraded("training_patients", state)
    return format_2.upgraded(_TAGS.get(name) or "_".join(words_of(name)), attributes)


def _inputs(
    clinical: list[str],
    levels: dict[str, list[str]],
    quantiles: dict[str, Array],
    genes: Array,
    scaling: GeneScaling,
    scale: Any,
    n_genes_in_file: int,
    missing_values: list[str],
    gene_patterns: list[str],
) -> Schema:
    """Format 1 kept less of the training values, so cautious figures stand in for the rest."""
    numbers = {}
    for name, (low, quartile, median, high) in quantiles.items():
        # The lower tail of a log-normal column with this quartile.
        lower_tail = max(low, median * (quartile / median) ** 2.9) if quartile > 0 else low
        is_binary = high - low == 1 and {low % 1, quartile % 1} == {0} and median % 0.5 == 0
        codes = np.array([low, high] if is_binary else [])
        numbers[name] = NumberRange(low, lower_tail, median, high, high, codes)
    n_genes = max(len(genes), 1)
    shift_sd = min(1.0, 0.25 + 1.25 / n_genes**0.5)
    limits = np.array([5 * shift_sd + 2 / n_genes, 2 + 10 / n_genes, 0.25 + 2.5 / n_genes, 1])
    reach = 4 * np.nan_to_num(scaling.scales, posinf=0)
    means = scaling.means
    is_zero_or_one = np.isclose(reach**2 / 16, means * (1 - means), rtol=1e-4, atol=1e-9)
    low, high = np.where(is_zero_or_one, [[0], [1]], [means - reach, means + reach])
    gene_range = GeneRange(genes, scaling, low, high, is_zero_or_one, limits, shift_sd)
    depth = (
        Depth(genes[:0], np.empty(0), n_genes_in_file, gene_patterns) if scale == "counts" else None
    )
    everywhere = dict.fromkeys([*clinical, GENES], (np.inf, -np.inf))
    missing_values = remembered_codes(missing_values, everywhere)
    blocks = {GENES: BlockSchema(gene_range, None, scale, depth, False)}
    return format_2.schema(clinical, levels, numbers, blocks, missing_values, False)


@saved("capped_models")
@dataclass(frozen=True)
class CappedModels(ChainedModels):
    """Format 1's curve: at each time that of the first horizon to reach it, and never above
    survival at an earlier horizon."""

    def _curves(self, X: pd.DataFrame, times: Floats) -> tuple[Floats, Floats]:
        place = np.searchsorted(self.ends[:-1], times)
        survival = np.empty((len(X), len(times)))
        ceiling = np.ones((len(X), 1))
        for k, model in enumerate(self.models):
            at = np.append(times[place == k], self.ends[k])
            curves = np.minimum(
                model.predict_survival_function(X[model.feature_names_in_], times=at), ceiling
            )
            survival[:, place == k] = curves[:, :-1]
            ceiling = curves[:, -1:]
        return survival, 1 - survival


@saved("profile_sketches", "genes scaling directions sketches")
@dataclass(frozen=True)
class ProfileSketches:
    """Format 1's record of the training profiles: the signs of 128 random projections of each."""

    genes: Array
    scaling: GeneScaling
    directions: Array
    sketches: Array

    def twins(self, values: Array) -> Indices | None:
        is_at_hand = ~np.isnan(values).all(axis=0)
        if np.isfinite(self.scaling.scales).sum() < 10 or is_at_hand.mean() < 0.9:
            return None
        # Ten differing signs is a correlation of 0.97, which few genes could reach by chance.
        # Absent genes turn a profile by a known angle, and so change a known share of its signs.
        most = 10 if len(self.genes) >= 100 else 1
        most += (
            1.5 * 128 * np.arccos(np.sqrt(is_at_hand.mean())) / np.pi
            if len(self.genes) >= 50
            else 0
        )
        scalings = [
            self.scaling,
            *([GeneScaling.fit(values)] if len(values) >= FEWEST_TO_RESCALE else []),
        ]
        known = self.sketches.view(np.uint64)
        twins = np.full(len(values), -1)
        for z in (scaling(values) for scaling in scalings):
            sketches = np.packbits(z @ self.directions > 0, axis=1).view(np.uint64)
            for row in np.flatnonzero(z.any(axis=1)):
                n_differing = np.bitwise_count(known ^ sketches[row]).sum(axis=1)
                twins[row] = n_differing.argmin() if n_differing.min() <= most else twins[row]
        return twins if is_at_hand.all() or len(self.genes) >= 50 else None


def _estimator_state(name: str, attributes: dict[str, Any]) -> dict[str, Any]:
    state = {key.strip("_"): value for key, value in attributes.items() if key != key.strip("_")}
    parameters = {key: value for key, value in attributes.items() if key == key.strip("_")}
    if name == "HybridEnsemble":
        is_clinical = state.pop("is_clinical")
        parts = [state.pop(key) for key in ("basis", "gene_scaling", "clinical_coef", "gene_coef")]
        ridge = RidgeLearner(is_clinical, state["encoding"].n_levels[~is_clinical], *parts)
        state["stages"] = [
            Stage(
                [ridge, ForestLearner(state.pop("forest"), np.ones_like(is_clinical))],
                state.pop("blend"),
            )
        ]
        state["interval_weights"] = np.eye(1)
        del state["mean_forest_risk"]
    if "baseline" in state:
        state |= {"baselines": [[state.pop("baseline")]], "stratum_column": None, "competing": None}
    return state | {"parameters": {} if name == "Discriminant" else parameters}
