"""Plans the folds, and turns their scores into a verdict, a signature and models."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from survrelief._threads import thread_count
from survrelief.blocks import GENES
from survrelief.cohort import Cohort
from survrelief.errors import DataError
from survrelief.evaluation.absolute_risk import RISK_GROUPS, absolute_risk_tables, risk_groups
from survrelief.evaluation.arms import CLINICAL, COMBINED, SIGNATURE, Arm, Fold
from survrelief.evaluation.contrasts import CHANCE, Contrast, HeldOut
from survrelief.evaluation.heat_map import heat_map
from survrelief.evaluation.learners import HYBRID, LEARNERS, default_learner
from survrelief.evaluation.scoring import Tables
from survrelief.evaluation.splits import Split, describe_splits, inner_splits, planned_splits
from survrelief.execution.tasks import Task
from survrelief.models.ensemble.hybrid import HybridEnsemble
from survrelief.models.gene_ranks import GeneRanks
from survrelief.prediction.model import StudyModel
from survrelief.protocols.added_value import signature as signatures
from survrelief.protocols.added_value.folds import fit_fold, fit_permuted
from survrelief.protocols.added_value.options import AddedValueOptions
from survrelief.protocols.base import Findings, StudyProtocol
from survrelief.reference.models import ReferenceModel, scikit_survival
from survrelief.selection.filters import TrainingGenes
from survrelief.selection.registry import SELECTORS

_INNER_FOLDS = 3


class AddedValue(StudyProtocol):
    tables = (
        *("scores", "predictions", "permutations", "calibration", "decision_curves"),
        *("signature", "signature_lengths", "heat_map", "heat_map_tree", "further_rows"),
    )

    def __init__(self, cohort: Cohort, options: AddedValueOptions) -> None:
        super().__init__(cohort, options)
        self.horizons, self.splits = planned_splits(cohort, options)
        self.inner = [
            inner_splits(cohort, self.horizons[-1:], split, _INNER_FOLDS)
            for split in (self.splits if cohort.blocks else [])
        ]
        self.selectors = {
            selector.label: selector
            for selector in SELECTORS.values()
            if selector.weigh_genes and (cohort.outcome.is_plain or not selector.needs_labels)
        }
        self.arms = [
            arm for name, learner in LEARNERS.items() for arm in learner.arms(name, cohort)
        ]
        own = {arm.feature_set: arm for arm in self.arms if arm.model == HYBRID}
        self.contrast = Contrast(own.get(CLINICAL), own.get(COMBINED) or own[CLINICAL], True)
        for name in options.reference:
            cohort.outcome.require_plain("--reference")
            scikit_survival("ensemble")
            make = partial(ReferenceModel.for_fold, name)
            feature_set = self.contrast.arm.feature_set
            self.arms.append(
                Arm(f"scikit-survival {name}", feature_set, make, tuple(cohort.blocks))
            )
        if options.permutations and not cohort.blocks:
            raise DataError("--permutations tests the genes, but none were given.")

    def tasks(self) -> list[Task]:
        n_genes = len(self.cohort.expression.names)
        search = {
            "horizon": self.horizons[-1],
            "lengths": sorted({min(length, n_genes) for length in self.options.signature_lengths}),
            "selectors": self.selectors,
        }
        permuted = {
            "arm": self.contrast.arm,
            "splits": [split for split in self.splits if split.repeat == 1],
            "horizons": self.horizons,
            "seed": self.options.seed,
        }
        tasks = [
            Task(signatures.fit_signature_fold, search | {"split": split, "inner": inner})
            for split, inner in zip(self.splits, self.inner, strict=False)
        ]
        scored = {"horizons": self.horizons, "arms": self.arms}
        tasks += [Task(fit_fold, scored | {"split": split}) for split in self.splits]
        numbers = range(1, self.options.permutations + 1)
        return tasks + [Task(fit_permuted, permuted | {"number": k}) for k in numbers]

    def summarize(self, tables: Tables) -> Findings:
        cohort = self.cohort
        for name in ("scores", "predictions"):
            tables[name] = tables[name].sort_values("horizon", kind="stable", ignore_index=True)
        own = tables["predictions"][tables["predictions"]["model"] == HYBRID]
        held_out = [HeldOut.at(horizon, cohort, own) for horizon in self.horizons]
        rows = [
            self.contrast.verdict(held, horizon, len(self.horizons))
            | self._accuracy(tables["scores"], horizon.time)
            for horizon, held in zip(self.horizons, held_out, strict=True)
        ]
        if "permutations" in tables:
            self._add_permutation_test(rows, tables)
        first = own[(own["repeat"] == 1) & (own["feature_set"] != SIGNATURE)]
        tables |= absolute_risk_tables(cohort, first)
        tables["signature"] = pd.DataFrame(columns=signatures.COLUMNS)
        if cohort.patients is not None:
            tables["further_rows"] = pd.DataFrame({"id": cohort.ids[~cohort.is_first_row]})
        summary: dict[str, Any] = {"horizons": rows} | describe_splits(self.splits)
        if not cohort.blocks:
            model = StudyModel.of(cohort, self.horizons, self._refit(cohort))
            return Findings(summary, tables, {"model": model})

        ranks = GeneRanks.fit(cohort.expression.values)
        ranked = cohort.with_values(GENES, ranks.scores(cohort.expression.values))
        everyone = np.arange(len(cohort))
        n_threads = thread_count(self.options.jobs)
        data = TrainingGenes(ranked, everyone, self.horizons[-1], self.options.seed, n_threads)
        signature = signatures.final_signature(data, self.selectors, tables)
        summary["signature"] = signature.summary | signatures.gain_kept(
            self.contrast, held_out[-1], len(self.horizons)
        )
        combined = held_out[-1].of(self.contrast.arm).query("repeat == 1")
        thirds = risk_groups(combined).set_axis(combined["id"])[cohort.ids].map(RISK_GROUPS.index)
        genes = signature.table["feature"].tolist()
        tables["signature"] = signature.table
        tables |= heat_map("heat_map", ranked, genes, self.horizons[-1], thirds.to_numpy() + 1)
        del tables["fold_signatures"]

        baselines = self._refit(cohort.only([])) if self.contrast.baseline else None
        # A refit cannot know that its genes were picked for looking good in these patients.
        slope = signatures.calibration_slope(held_out[-1])
        narrow = ranked.with_genes(signature.genes)
        short = self._refit(narrow).shrink(slope, narrow.X, narrow.y)
        short_ranks = ranks.of_genes(np.sort(signature.genes))
        models = {
            "model": StudyModel.of(cohort, self.horizons, self._refit(ranked), baselines, ranks),
            "signature_model": StudyModel.of(cohort, self.horizons, short, baselines, short_ranks),
        }
        return Findings(summary, tables, models)

    def _refit(self, cohort: Cohort) -> HybridEnsemble:
        everyone = np.arange(len(cohort))
        split = Split(0, 0, everyone, everyone[:0], self.options.seed)
        fold = Fold(cohort, split, self.horizons, thread_count(self.options.jobs))
        return default_learner(fold).fit(cohort.X, cohort.y)

    def _means(self, scores: pd.DataFrame, horizon: float, measure: str) -> list[float | None]:
        """The baseline's, and that of the arm with genes."""
        rows = scores[(scores["horizon"] == horizon) & (scores["model"] == HYBRID)]
        means = rows.groupby("feature_set")[measure].mean()
        return [means.get(CLINICAL), means[self.contrast.arm.feature_set]]

    def _accuracy(self, scores: pd.DataFrame, horizon: float) -> dict[str, Any]:
        return {
            f"{measure}_{name}": mean
            for measure in ("auc", "brier")
            for name, mean in zip(
                ("clinical", "combined"), self._means(scores, horizon, measure), strict=True
            )
        }

    def _add_permutation_test(self, rows: list[dict[str, Any]], tables: Tables) -> None:
        """Comparing with each permutation's largest gain adjusts across horizons."""
        first = tables["scores"].query("repeat == 1")
        means = [self._means(first, horizon.time, "c_harrell") for horizon in self.horizons]
        clinical, combined = np.nan_to_num(np.array(means, dtype=float), nan=CHANCE).T
        permuted = tables["permutations"].pivot(index="permutation", columns="horizon")
        largest = (permuted - clinical).max(axis="columns")
        for row, gain in zip(rows, combined - clinical, strict=True):
            row["permutation_p_value"] = (1 + np.sum(largest >= gain)) / (1 + len(largest))
