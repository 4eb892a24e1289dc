"""Plans the folds, and turns their scores into a verdict, a signature and models."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from survrelief._threads import thread_count
from survrelief._types import Indices
from survrelief.cohort import Cohort
from survrelief.errors import DataError
from survrelief.evaluation.absolute_risk import RISK_GROUPS, absolute_risk_tables, risk_groups
from survrelief.evaluation.contrasts import gain_sentences, gain_summary
from survrelief.evaluation.heat_map import heat_map
from survrelief.evaluation.scoring import CLINICAL, COMBINED
from survrelief.evaluation.splits import describe_splits, inner_splits, survival_splits
from survrelief.execution.tasks import Findings, Tables, Task
from survrelief.horizons import Horizon, parse_horizons
from survrelief.models.ensemble.hybrid import HybridEnsemble
from survrelief.models.gene_ranks import GeneRanks
from survrelief.prediction.model import StudyModel
from survrelief.protocols.added_value.folds import HYBRID, fit_fold, fit_permuted
from survrelief.protocols.added_value.signature import (
    COLUMNS,
    Signature,
    final_signature,
    fit_signature_fold,
)
from survrelief.reference.models import scikit_survival
from survrelief.settings.study import StudyConfig

_INNER_FOLDS = 3


class AddedValue:
    def __init__(self, cohort: Cohort, config: StudyConfig) -> None:
        self.cohort, self.config, self.n_genes = cohort, config, len(cohort.gene_names)
        horizons = parse_horizons(config.horizons, config.time_unit, cohort.time)
        self.splits = survival_splits(cohort, horizons, config)
        self.horizons = [
            h.within_follow_up(cohort.time, cohort.event, [s.test for s in self.splits])
            for h in horizons
        ]
        self.inner = [
            inner_splits(cohort, horizons[-1:], s, _INNER_FOLDS)
            for s in self.splits
            if self.n_genes
        ]
        if config.reference:
            scikit_survival("ensemble")
        if config.permutations and not self.n_genes:
            raise DataError("--permutations tests the genes, but none were given.")

    def tasks(self) -> list[Task]:
        config = self.config
        lengths = sorted({min(length, self.n_genes) for length in config.signature_lengths})
        permuted = {
            "splits": [s for s in self.splits if s.repeat == 1],
            "horizons": self.horizons,
            "seed": config.seed,
        }
        return [
            *(
                Task(
                    fit_signature_fold,
                    {"split": s, "inner": inner, "horizon": self.horizons[-1], "lengths": lengths},
                )
                for s, inner in zip(self.splits, self.inner, strict=False)
            ),
            *(
                Task(fit_fold, {"split": s, "horizon": h, "reference": config.reference})
                for h in self.horizons
                for s in self.splits
            ),
            *(
                Task(fit_permuted, permuted | {"number": k})
                for k in range(1, config.permutations + 1)
            ),
        ]

    def summarize(self, tables: Tables) -> Findings:
        cohort, last = self.cohort, self.horizons[-1]
        for name in ("scores", "predictions"):
            tables[name] = tables[name].sort_values("horizon", kind="stable", ignore_index=True)
        pairs = {horizon: self._pair(tables["scores"], horizon) for horizon in self.horizons}
        rows = [
            gain_summary(cohort, h, *pair, len(pairs)) | _accuracy(*pair)
            for h, pair in pairs.items()
        ]
        answer = gain_sentences(rows, cohort)
        if "permutations" in tables:
            answer.append(_permutation_test(rows, tables["permutations"], list(pairs.values())))
        predictions = tables["predictions"]
        first = predictions[
            (predictions["model"] == HYBRID)
            & (predictions["repeat"] == 1)
            & predictions["feature_set"].isin([CLINICAL, COMBINED])
        ]
        once_each = first[first["id"].isin(cohort.ids[cohort.is_first_row])]
        tables |= absolute_risk_tables(once_each, self.horizons) | {
            "signature": pd.DataFrame(columns=COLUMNS)
        }
        summary: dict[str, Any] = {"horizons": rows, "answer": answer} | describe_splits(
            self.splits
        )
        if cohort.patients is not None:
            further = cohort.ids[~cohort.is_first_row]
            tables["further_rows"] = pd.DataFrame({"id": further})
        ranks = GeneRanks.fit(cohort.genes)
        cohort = replace(cohort, genes=ranks.scores(cohort.genes))
        has_both = self.n_genes and cohort.clinical.shape[1]
        baselines = self._refit(cohort, slice(0)) if has_both else []
        models = {"model": self._model(self._refit(cohort, slice(None)), baselines, ranks)}
        if self.n_genes:
            signature = final_signature(
                cohort,
                tables,
                last,
                rows[-1],
                pairs[last][0],
                len(pairs),
                self.config.seed,
                thread_count(self.config.jobs),
            )
            del tables["fold_signatures"]
            summary["signature"] = signature.summary
            answer.append(signature.summary.pop("sentence"))
            held_out = first[(first["horizon"] == last.time) & (first["feature_set"] == COMBINED)]
            thirds = (
                risk_groups(held_out).set_axis(held_out["id"])[cohort.ids].map(RISK_GROUPS.index)
            )
            tables |= {"signature": signature.table} | heat_map(
                "heat_map", cohort, signature.table["feature"].tolist(), last, thirds.to_numpy() + 1
            )
            models["signature_model"] = self._model(
                self._refit(cohort, signature.genes, signature),
                baselines,
                ranks.of_genes(np.sort(signature.genes)),
            )
        return Findings(summary, tables, models)

    def _pair(
        self, scores: pd.DataFrame, horizon: Horizon
    ) -> tuple[pd.DataFrame | None, pd.DataFrame]:
        """The default learner's rows without genes and with them."""
        rows = dict(
            iter(
                scores[(scores["horizon"] == horizon.time) & (scores["model"] == HYBRID)].groupby(
                    "feature_set"
                )
            )
        )
        return rows.get(CLINICAL), rows[COMBINED if self.n_genes else CLINICAL]

    def _refit(
        self, ranked: Cohort, genes: Indices | slice, signature: Signature | None = None
    ) -> list[HybridEnsemble]:
        everyone = np.arange(len(self.cohort))
        table, fitted = ranked.features(everyone, genes), []
        for horizon in self.horizons:
            y = self.cohort.outcome(everyone, horizon.time)
            fitted.append(
                HybridEnsemble(
                    list(self.cohort.clinical.columns), self.config.seed, n_jobs=self.config.jobs
                ).fit(table, y)
            )
            if signature:
                # It cannot know that these genes were picked for looking good in these patients.
                fitted[-1]._shrink(signature.calibration_slope, table, y)
        return fitted

    def _model(
        self, estimators: list[HybridEnsemble], baselines: list[HybridEnsemble], ranks: GeneRanks
    ) -> StudyModel:
        return StudyModel.of(
            self.cohort, self.config.time_unit, self.horizons, estimators, baselines, ranks
        )


def _accuracy(clinical: pd.DataFrame | None, combined: pd.DataFrame) -> dict[str, Any]:
    return {
        f"{measure}_{name}": None if rows is None else rows[measure].mean()
        for measure in ("auc", "brier")
        for name, rows in (("clinical", clinical), ("combined", combined))
    }


def _permutation_test(
    rows: list[dict[str, Any]],
    permuted: pd.DataFrame,
    pairs: list[tuple[pd.DataFrame | None, pd.DataFrame]],
) -> str:
    """Adds p-values to the rows. Comparing with each permutation's largest gain adjusts them across
    horizons."""

    def first_repeat(scores: pd.DataFrame | None) -> float:
        return 0.5 if scores is None else scores[scores["repeat"] == 1]["c_harrell"].mean()

    clinical, combined = np.array([[first_repeat(scores) for scores in pair] for pair in pairs]).T
    largest = (
        permuted.pivot(index="permutation", columns="horizon", values="c_harrell") - clinical
    ).max(axis="columns")
    for row, gain in zip(rows, combined - clinical, strict=True):
        row["permutation_p_value"] = (1 + np.sum(largest >= gain)) / (1 + len(largest))
    figures = "; ".join(f"p = {row['permutation_p_value']:.3g} at {row['label']}" for row in rows)
    return f"Against {len(largest):,} permutations of the genes: {figures}."
