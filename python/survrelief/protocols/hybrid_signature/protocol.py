"""Plans the nested loop, and chooses each outer fold's length and threshold from its inner
folds."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from survrelief._types import Array
from survrelief.cohort import Cohort
from survrelief.errors import DataError
from survrelief.evaluation.splits import deal
from survrelief.execution.tasks import Findings, Tables, Task
from survrelief.horizons import parse_horizons
from survrelief.metrics.concordance import compare_concordance, concordance
from survrelief.models.discriminant import Discriminant
from survrelief.prediction.model import StudyModel
from survrelief.protocols.hybrid_signature.classifiers import rule_flags
from survrelief.protocols.hybrid_signature.fits import NO_FOLD, fit_without
from survrelief.protocols.hybrid_signature.measures import auc, classification, threshold_at
from survrelief.selection.labels import class_labels, labelled_horizon
from survrelief.settings.study import StudyConfig

_MOST_PATIENTS_LEFT_OUT_SINGLY = 120
_MOST_FOLDS = 300
_FITS_PER_TASK = 64
_CRITERIA = {"auc": "hybrid, length by AUC", "error": "hybrid, length by error rate"}
CLINICAL = "clinical LDA"


class HybridSignature:
    def __init__(self, cohort: Cohort, config: StudyConfig) -> None:
        self.cohort, self.options, self.time_unit = (
            cohort,
            config.hybrid_signature,
            config.time_unit,
        )
        horizon, *self.unused_horizons = parse_horizons(
            config.horizons, config.time_unit, cohort.time
        )
        self.is_horizon_given = not horizon.is_whole_follow_up
        self.horizon = labelled_horizon(cohort, horizon, config.time_unit)
        labels = class_labels(cohort, self.horizon, fewest=6)
        self.is_unlabelled = np.isnan(labels) & cohort.is_first_row
        # Its counts and intervals take each row for a patient.
        self.rows = np.flatnonzero(~np.isnan(labels) & cohort.is_first_row)
        self.labels = labels[self.rows] == 1
        groups = None if cohort.groups is None else cohort.groups[self.rows]
        n = len(self.rows if groups is None else np.unique(groups))
        self.n_folds = min(config.folds or (n if n <= _MOST_PATIENTS_LEFT_OUT_SINGLY else 10), n)
        if not 3 <= self.n_folds <= _MOST_FOLDS:
            raise DataError(
                "The nested loop makes a fit for each pair of folds, so --folds must be from 3 to"
                f" {_MOST_FOLDS}."
            )
        self.fold = (
            np.arange(n)
            if self.n_folds == len(self.rows)
            else deal(self.labels, self.n_folds, np.random.default_rng(config.seed), groups)
        )
        for members in (self.labels, ~self.labels):
            if np.sort(np.bincount(self.fold[members], minlength=self.n_folds))[:-2].sum() < 2:
                raise DataError(
                    "Leaving out two folds leaves fewer than two patients of one outcome. Use more"
                    " --folds."
                )
        self.rules = {
            name: rule_flags(cohort, name, rule)[self.rows]
            for name, rule in self.options.rules.items()
        }
        self.headline = _CRITERIA[self.options.criterion]

    def tasks(self) -> list[Task]:
        folds = range(self.n_folds)
        left_out = [(NO_FOLD, NO_FOLD), *((k, NO_FOLD) for k in folds), *combinations(folds, 2)]
        size = _FITS_PER_TASK if len(left_out) > 8 * _FITS_PER_TASK else 8
        shared = {
            "options": self.options,
            "rows": self.rows,
            "labels": self.labels,
            "fold": self.fold,
        }
        return [
            Task(fit_without, shared | {"left_out": left_out[k : k + size]})
            for k in range(0, len(left_out), size)
        ]

    def summarize(self, tables: Tables) -> Findings:
        held_out = tables["held_out"]
        outer = held_out[held_out["other"] == NO_FOLD].sort_values("patient")
        y = self.cohort.outcome(self.rows, self.horizon.time)
        predictions, scores = self._nested(outer, held_out, y)
        performance = pd.DataFrame(list(self._performance(predictions, y)))
        length = self._best_length(outer, self.options.criterion)
        frequency = self._selection_frequency(tables["rankings"], scores)
        signature = tables["rankings"].query(f"fold == {NO_FOLD}")[["feature", "weight"]][:length]
        unlabelled = pd.DataFrame(
            {
                "id": self.cohort.ids[self.is_unlabelled],
                "reason": f"status unknown at {self.horizon.label}",
            }
        )
        findings = {
            "horizons": [self._headline(predictions)],
            "n_labelled": len(self.rows),
            "n_poor": int(self.labels.sum()),
            "n_folds": self.n_folds,
            "n_fits": len(tables["fits"]),
            "n_not_converged": int(np.sum(~tables["fits"]["converged"])),
            "headline_model": self.headline,
            "signature": signature["feature"].tolist(),
        }
        findings["answer"] = self._answer(findings, performance)
        saved = {
            "scores": scores,
            "predictions": predictions,
            "performance": performance,
            "by_length": self._by_length(outer),
            "selection_frequency": frequency,
            "signature": (
                signature.merge(frequency, how="left").fillna({"selection_frequency": 0.0})
            ),
            "unlabelled": unlabelled,
        }
        return Findings(findings, saved, {"model": self._refit(signature["feature"].tolist())})

    def _refit(self, features: list[str]) -> StudyModel:
        cohort = self.cohort
        y = cohort.outcome(np.arange(len(cohort)), self.horizon.time)
        model = Discriminant().fit(cohort.X[features], y, class_labels(cohort, self.horizon))
        return StudyModel.of(cohort, self.time_unit, [self.horizon], [model])

    def _best_length(self, rows: pd.DataFrame, criterion: str) -> int:
        """Of equally good lengths, the shortest."""
        scores, labels = rows.filter(like="length_").to_numpy(), self.labels[rows["patient"]]
        merit = (
            auc(scores, labels)
            if criterion == "auc"
            else np.sum((scores > 0) == labels[:, None], axis=0)
        )
        return int(np.argmax(merit)) + 1

    def _nested(
        self, outer: pd.DataFrame, held_out: pd.DataFrame, y: Array
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        n_genes = min(self.options.correlation_genes, len(self.cohort.gene_names))
        fixed = [
            (CLINICAL, "clinical", "clinical"),
            (f"{n_genes}-gene correlation", "genes", "correlation"),
        ]
        predictions, scores = [], []
        for fold, inner in held_out[held_out["other"] != NO_FOLD].groupby("other"):
            test = np.flatnonzero(self.fold == fold)
            lengths = {
                name: self._best_length(inner, criterion) for criterion, name in _CRITERIA.items()
            }
            hybrids = [
                (name, "clinical+genes", f"length_{length}") for name, length in lengths.items()
            ]
            results = []
            for model, feature_set, column in hybrids + [
                entry for entry in fixed if entry[2] in outer
            ]:
                threshold = threshold_at(
                    self.options.sensitivity,
                    inner[column].to_numpy(),
                    self.labels[inner["patient"]],
                )
                results.append((model, feature_set, outer[column].to_numpy()[test], threshold))
            results += [
                (name, "rule", flags[test].astype(float), 1.0) for name, flags in self.rules.items()
            ]
            for model, feature_set, risk, threshold in results:
                keys = {
                    "horizon": self.horizon.time,
                    "model": model,
                    "feature_set": feature_set,
                    "repeat": 1,
                    "fold": fold + 1,
                }
                label, is_flagged = self.labels[test], risk >= threshold
                outcome = {
                    "time": y["time"][test],
                    "event": label.astype(int),
                    "risk": risk,
                    "poor_by_inner_threshold": is_flagged,
                }
                predictions.append(
                    pd.DataFrame(
                        {"id": self.cohort.ids[self.rows[test]]} | keys | outcome, index=test
                    )
                )
                scores.append(
                    keys
                    | {
                        "n_test": len(test),
                        "n_events": int(label.sum()),
                        "length": lengths.get(model, 0),
                        "threshold": threshold,
                        "n_caught": int(np.sum(is_flagged & label)),
                        "n_spared": int(np.sum(~is_flagged & ~label)),
                        "auc": float(auc(risk, label)),
                    }
                )
        table = pd.concat(predictions).sort_index(kind="stable").reset_index(drop=True)
        table["poor_by_paper_threshold"] = (
            table.groupby("model")["risk"].transform(self._paper_flags).astype(bool)
        )
        is_rule = table["feature_set"] == "rule"
        table.loc[is_rule, "poor_by_paper_threshold"] = table.loc[
            is_rule, "poor_by_inner_threshold"
        ]
        return table, pd.DataFrame(scores)

    def _paper_flags(self, risk: pd.Series) -> pd.Series:
        """The paper sets the threshold on the pooled held-out scores, knowing their outcomes."""
        return risk >= threshold_at(self.options.sensitivity, risk.to_numpy(), self.labels)

    def _performance(self, predictions: pd.DataFrame, y: Array) -> Any:
        for model, rows in predictions.groupby("model", sort=False):
            area = concordance(~self.labels, self.labels, rows["risk"])
            pooled = {
                "auc": area.estimate,
                "auc_se": area.se,
                "feature_set": rows["feature_set"].iloc[0],
            }
            for threshold in ("inner", "paper"):
                is_flagged = rows[f"poor_by_{threshold}_threshold"].to_numpy()
                yield (
                    {"model": model, "threshold": threshold}
                    | pooled
                    | classification(is_flagged, self.labels, y)
                )

    def _by_length(self, outer: pd.DataFrame) -> pd.DataFrame:
        scores = outer.filter(like="length_")
        spared = [
            np.sum(~self._paper_flags(risk).to_numpy() & ~self.labels) for _, risk in scores.items()
        ]
        return pd.DataFrame(
            {
                "length": np.arange(1, scores.shape[1] + 1),
                "auc": auc(scores.to_numpy(), self.labels),
                "n_spared": spared,
            }
        )

    def _selection_frequency(self, rankings: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
        length = scores[scores["model"] == self.headline].set_index("fold")["length"]
        selected = rankings[rankings["rank"] <= (rankings["fold"] + 1).map(length)]
        share = (
            selected.groupby("feature").size().sort_values(ascending=False, kind="stable")
            / self.n_folds
        )
        return share.rename("selection_frequency").reset_index()

    def _headline(self, predictions: pd.DataFrame) -> dict[str, Any]:
        risk = {model: rows["risk"].to_numpy() for model, rows in predictions.groupby("model")}
        hybrid, clinical = risk[self.headline], risk.get(CLINICAL, np.zeros(len(self.rows)))
        gain = compare_concordance(~self.labels, self.labels, hybrid, clinical)
        return {
            "horizon": self.horizon.time,
            "label": self.horizon.label,
            "auc_clinical": float(auc(clinical, self.labels)),
            "auc_hybrid": float(auc(hybrid, self.labels)),
            "delta": gain.delta,
            "delta_ci": gain.ci,
        }

    def _answer(self, findings: dict[str, Any], performance: pd.DataFrame) -> list[str]:
        honest = performance[performance["threshold"] == "inner"].set_index("model")
        n_poor, n_good, headline = (
            findings["n_poor"],
            int(np.sum(~self.labels)),
            findings["horizons"][0],
        )
        low, high = headline["delta_ci"]
        sentences = [
            (
                f"At {self.horizon.label}, with its length and threshold set in the inner loop, the"
                f" hybrid signature catches {honest.at[self.headline, 'n_caught']} of {n_poor}"
                f" patients with an event and spares {honest.at[self.headline, 'n_spared']} of"
                f" {n_good} without one."
            ),
            (
                f"Its pooled AUC is {headline['auc_hybrid']:.3f}, against"
                f" {headline['auc_clinical']:.3f} for"
                f" {'the clinical variables' if CLINICAL in honest.index else 'chance'}: a"
                f" difference of {headline['delta']:+.3f} (95% interval {low:+.3f} to {high:+.3f},"
                " treating the held-out scores as fixed)."
            ),
        ]
        if n_unknown := self.is_unlabelled.sum():
            sentences.append(
                f"{n_unknown:,} patients whose status at {self.horizon.label} is unknown are left"
                " out, and listed in unlabelled.csv."
            )
        if not self.is_horizon_given:
            sentences.append(
                f"No horizon was given, so status was taken at {self.horizon.label}, when it tells"
                " the most pairs of patients apart."
            )
        if self.cohort.patients is not None:
            sentences.append("This protocol takes one row of each patient: the first by id.")
        if self.unused_horizons:
            sentences.append("This protocol takes one horizon, so only the earliest was used.")
        return sentences
