"""Plans the nested loop, and chooses each outer fold's length and threshold from its inner
folds."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from survrelief.base.errors import DataError
from survrelief.base.records import Tables, table_names
from survrelief.base.types import Array
from survrelief.data.outcome import Outcome
from survrelief.metrics.concordance import concordance
from survrelief.metrics.horizons import parse_horizons
from survrelief.models.chained import ChainedModels
from survrelief.models.discriminant import Discriminant
from survrelief.papers.hybrid_signature.classifiers import rule_flags
from survrelief.papers.hybrid_signature.fits import NO_FOLD, fit_without
from survrelief.papers.hybrid_signature.measures import auc, classification, threshold_at
from survrelief.papers.hybrid_signature.options import HybridSignatureOptions
from survrelief.papers.hybrid_signature.results import AucGain, Headline, HybridResult
from survrelief.prediction.model import StudyModel
from survrelief.prepare.cohort import Cohort
from survrelief.selection.labels import class_labels, labelled_horizon
from survrelief.study.arms import CLINICAL, COMBINED, Arm
from survrelief.study.contrasts import Contrast
from survrelief.study.held_out import HeldOut
from survrelief.study.protocol import Findings, StudyProtocol
from survrelief.study.splits import deal
from survrelief.study.tasks import Task

_MOST_PATIENTS_LEFT_OUT_SINGLY = 120
_MOST_FOLDS = 300
_FITS_PER_TASK = 64
_CRITERIA = {"auc": "hybrid, length by AUC", "error": "hybrid, length by error rate"}
CLINICAL_LDA = Arm("clinical LDA", CLINICAL)


class HybridSignature(StudyProtocol):
    tables = tuple(table_names(HybridResult))

    def __init__(self, cohort: Cohort, study: HybridSignatureOptions) -> None:
        super().__init__(cohort, study.hybrid_signature)
        cohort.outcome.require_plain("The hybrid-signature protocol")
        horizons = parse_horizons(study.horizons, cohort.time_unit, cohort.outcome.time)
        self.horizon = labelled_horizon(cohort, horizons[0])
        labels = class_labels(cohort, self.horizon, fewest=6)
        self.is_unlabelled = np.isnan(labels) & cohort.is_first_row
        # Its counts and intervals take each row for a patient.
        self.rows = np.flatnonzero(~np.isnan(labels) & cohort.is_first_row)
        self.labels = labels[self.rows] == 1
        groups = None if cohort.groups is None else cohort.groups[self.rows]
        n = len(self.rows if groups is None else np.unique(groups))
        self.n_folds = min(study.folds or (n if n <= _MOST_PATIENTS_LEFT_OUT_SINGLY else 10), n)
        if not 3 <= self.n_folds <= _MOST_FOLDS:
            raise DataError(
                "The nested loop makes a fit for each pair of folds, so --folds must be from 3 to"
                f" {_MOST_FOLDS}."
            )
        self.fold = (
            np.arange(n)
            if self.n_folds == len(self.rows)
            else deal(self.labels, self.n_folds, np.random.default_rng(study.seed), groups)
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
        shared = {name: getattr(self, name) for name in ("options", "rows", "labels", "fold")}
        return [
            Task(fit_without, shared | {"left_out": left_out[k : k + size]})
            for k in range(0, len(left_out), size)
        ]

    def summarize(self, tables: Tables) -> Findings:
        held_out = tables["held_out"]
        outer = held_out[held_out["other"] == NO_FOLD].sort_values("patient")
        y = self.cohort.outcome[self.rows].cut_at(self.horizon.time).to_array()
        predictions, scores = self._nested(outer, held_out, y)
        performance = pd.DataFrame(list(self._performance(predictions, y)))
        length = self._best_length(outer, self.options.criterion)
        frequency = self._selection_frequency(tables["rankings"], scores)
        signature = tables["rankings"].query(f"fold == {NO_FOLD}")[["feature", "weight"]][:length]
        unlabelled = pd.DataFrame({"id": self.cohort.ids[self.is_unlabelled]})
        signature = signature.merge(frequency, how="left").fillna({"selection_frequency": 0.0})
        result = HybridResult(
            horizons=[self._headline(predictions)],
            n_labelled=len(self.rows),
            n_poor=int(self.labels.sum()),
            n_folds=self.n_folds,
            n_fits=len(tables["fits"]),
            n_not_converged=int(np.sum(~tables["fits"]["converged"])),
            headline_model=self.headline,
            signature=signature["feature"].tolist(),
            scores=scores,
            predictions=predictions,
            performance=performance,
            by_length=self._by_length(outer),
            selection_frequency=frequency,
            weights=signature,
            unlabelled=unlabelled.assign(reason=f"status unknown at {self.horizon.label}"),
        )
        return Findings({}, {}, {"model": self._refit(result.signature)}).with_result(result)

    def _refit(self, features: list[str]) -> StudyModel:
        cohort = self.cohort
        y = cohort.outcome.cut_at(self.horizon.time)
        model = Discriminant().fit(cohort.X[features], y, class_labels(cohort, self.horizon))
        return StudyModel.of(cohort, [self.horizon], ChainedModels([self.horizon.time], [model]))

    def _best_length(self, rows: pd.DataFrame, criterion: str) -> int:
        """Of equally good lengths, the shortest."""
        scores = rows.filter(like="length_").to_numpy()
        labels = self.labels[rows["patient"]]
        n_right = np.sum((scores > 0) == labels[:, None], axis=0)
        return int(np.argmax(auc(scores, labels) if criterion == "auc" else n_right)) + 1

    def _classifiers(
        self, outer: pd.DataFrame, inner: pd.DataFrame
    ) -> Iterator[tuple[Arm, Array, float, int]]:
        """Each one's scores for everyone, and the threshold and length that an inner loop gives
        it."""
        lengths = {
            name: self._best_length(inner, criterion) for criterion, name in _CRITERIA.items()
        }
        columns = {Arm(name, COMBINED): f"length_{length}" for name, length in lengths.items()}
        n_genes = min(self.options.correlation_genes, len(self.cohort.expression.names))
        columns[CLINICAL_LDA] = "clinical"
        columns[Arm(f"{n_genes}-gene correlation", "genes")] = "correlation"
        labels = self.labels[inner["patient"]]
        for arm, column in columns.items():
            if column in outer:
                threshold = threshold_at(self.options.sensitivity, inner[column].to_numpy(), labels)
                yield arm, outer[column].to_numpy(), threshold, lengths.get(arm.model, 0)
        for name, flags in self.rules.items():
            yield Arm(name, "rule"), flags.astype(float), 1.0, 0

    def _nested(
        self, outer: pd.DataFrame, held_out: pd.DataFrame, y: Array
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        predictions = []
        scores = []
        for fold, inner in held_out[held_out["other"] != NO_FOLD].groupby("other"):
            test = np.flatnonzero(self.fold == fold)
            label = self.labels[test]
            for arm, risks, threshold, length in self._classifiers(outer, inner):
                keys = {"horizon": self.horizon.time, **arm.labels, "repeat": 1, "fold": fold + 1}
                is_flagged = risks[test] >= threshold
                rows = pd.DataFrame({"id": self.cohort.ids[self.rows[test]]} | keys, test)
                rows = rows.assign(time=y["time"][test], event=label.astype(int), risk=risks[test])
                predictions.append(rows.assign(poor_by_inner_threshold=is_flagged))
                figures = {
                    "n_test": len(test),
                    "n_events": int(label.sum()),
                    "length": length,
                    "threshold": threshold,
                    "n_caught": int(np.sum(is_flagged & label)),
                    "n_spared": int(np.sum(~is_flagged & ~label)),
                    "auc": float(auc(risks[test], label)),
                }
                scores.append(keys | figures)
        table = pd.concat(predictions).sort_index(kind="stable").reset_index(drop=True)
        by_paper = table.groupby("model")["risk"].transform(self._paper_flags).astype(bool)
        is_rule = table["feature_set"] == "rule"
        table["poor_by_paper_threshold"] = by_paper.mask(is_rule, table["poor_by_inner_threshold"])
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
                figures = classification(
                    rows[f"poor_by_{threshold}_threshold"].to_numpy(), self.labels, y
                )
                yield {"model": model, "threshold": threshold} | pooled | figures

    def _by_length(self, outer: pd.DataFrame) -> pd.DataFrame:
        scores = outer.filter(like="length_")
        n_spared = (~scores.apply(self._paper_flags))[~self.labels].sum().to_numpy()
        table = pd.DataFrame({"length": np.arange(1, scores.shape[1] + 1)})
        return table.assign(auc=auc(scores.to_numpy(), self.labels), n_spared=n_spared)

    def _selection_frequency(self, rankings: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
        length = scores[scores["model"] == self.headline].set_index("fold")["length"]
        selected = rankings[rankings["rank"] <= (rankings["fold"] + 1).map(length)]
        counts = selected.groupby("feature").size().sort_values(ascending=False, kind="stable")
        return (counts / self.n_folds).rename("selection_frequency").reset_index()

    def _headline(self, predictions: pd.DataFrame) -> Headline:
        """The AUC is the concordance of an outcome in which all the poor fail first. As in the
        paper, the folds' scores are pooled."""
        is_poor = np.isin(np.arange(len(self.cohort)), self.rows[self.labels])
        held_out = HeldOut(
            self.cohort, Outcome.checked(~is_poor, is_poor), predictions.assign(fold=1)
        )
        baseline = CLINICAL_LDA if self.cohort.clinical.shape[1] else None
        gain = Contrast(baseline, Arm(self.headline, COMBINED)).gain(held_out)
        return Headline(self.horizon, AucGain(**vars(gain)))
