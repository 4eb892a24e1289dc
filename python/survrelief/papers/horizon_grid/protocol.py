"""Plans the grid, and sets the paper's figures beside valid ones."""

import dataclasses
from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from survrelief.base.errors import DataError, listing
from survrelief.base.records import Tables, table_names
from survrelief.data.surv import status_words
from survrelief.metrics.horizons import Horizon, yearly_times
from survrelief.papers.horizon_grid.folds import (
    CLINICAL_GENE,
    CLINICAL_ONLY,
    Grid,
    fit_split,
    rank_everyone,
    refit,
)
from survrelief.papers.horizon_grid.options import HorizonGridOptions
from survrelief.papers.horizon_grid.results import GridAtHorizon, GridResult, Setting
from survrelief.prepare.cohort import Cohort
from survrelief.sections.design import Folds
from survrelief.selection.labels import class_labels
from survrelief.study.arms import Arm
from survrelief.study.contrasts import Contrast
from survrelief.study.heat_map import heat_map, three_clusters, z_scores
from survrelief.study.held_out import HeldOut
from survrelief.study.protocol import Findings, StudyProtocol
from survrelief.study.splits import inner_splits, planned_splits
from survrelief.study.tasks import Task

SETTING = ["model", "feature_set", "method", "size"]
_FOLD = ["repeat", "fold"]


@dataclasses.dataclass(frozen=True)
class Choice:
    """The best of some settings, chosen as the paper does and chosen honestly."""

    best: Setting
    """The setting with the highest mean C on the folds that also report it."""
    best_c: float
    pairs: tuple[float, float]
    """Its concordant and other pairs in the first repeat."""
    nested: pd.DataFrame
    """Each outer fold's row for the setting that its inner folds chose."""
    arm: Arm
    predictions: pd.DataFrame
    """Those of the same settings, under the name of that arm."""


class HorizonGrid(StudyProtocol):
    tables = ("scores", "inner_scores", "predictions", "heat_map_*", *table_names(GridResult))

    def __init__(self, cohort: Cohort, study: HorizonGridOptions) -> None:
        super().__init__(cohort, study)
        if not cohort.blocks:
            raise DataError("The horizon-grid protocol needs an expression file.")
        cohort.outcome.require_plain("The horizon-grid protocol")
        options = study.horizon_grid
        horizons, self.splits = planned_splits(cohort, study)
        self.inner = [
            split
            for outer in self.splits
            for split in inner_splits(cohort, horizons, outer, options.inner_folds)
        ]
        for horizon in horizons:
            class_labels(cohort, horizon)
            labels = (class_labels(cohort, horizon, 0, s.train)[s.train] for s in self.inner)
            if any(len(set(in_fold) & {0, 1}) < 2 for in_fold in labels):
                raise DataError(
                    f"Too few patients are followed to {horizon.label} to rank genes in every fold."
                    " Choose an earlier horizon."
                )
        sets = {CLINICAL_ONLY: cohort.clinical}
        for name, columns in options.feature_sets.items():
            added = pd.concat(
                [cohort.column(column, f"feature set {name}") for column in columns], axis="columns"
            )
            sets[name] = cohort.clinical.join(
                added.drop(columns=cohort.clinical.columns, errors="ignore")
            )
        numeric = {name for table in sets.values() for name in table.select_dtypes("number")}
        if unknown := options.bins.keys() - numeric:
            raise DataError(
                f"horizon_grid.bins names {listing(sorted(unknown))}, which is not a numeric"
                " predictor."
            )
        self.grid = Grid(options, horizons, sets)

    def tasks(self) -> list[Task]:
        tasks = [
            Task(fit_split, {"grid": self.grid, "split": split, "is_inner": is_inner})
            for splits, is_inner in ((self.splits, False), (self.inner, True))
            for split in splits
        ]
        return [*tasks, Task(rank_everyone, {"grid": self.grid})]

    def summarize(self, tables: Tables) -> Findings:
        cohort = self.cohort
        rows = []
        comparisons = []
        nested = []
        choices = []
        for number, horizon in enumerate(self.grid.horizons, 1):
            at_horizon = {
                name: tables[name][tables[name]["horizon"] == horizon.time]
                for name in ("scores", "inner_scores", "predictions", "top_features")
            }
            for table, first, second in self._contrasts():
                a = _choose(at_horizon, first)
                b = _choose(at_horizon, second)
                names = {"table": table, "first": a.arm.model, "second": b.arm.model}
                comparisons.append(
                    {"horizon": horizon.time} | names | self._comparison(horizon, a, b)
                )
            genes = _choose(at_horizon, {"feature_set": CLINICAL_GENE})
            clinical = None
            if cohort.clinical.shape[1]:
                clinical = _choose(at_horizon, {"feature_set": CLINICAL_ONLY})
            nested += [clinical and clinical.nested, genes.nested]
            contrast, held_out = self._contrast(horizon, clinical, genes)
            verdict = contrast.verdict(held_out, horizon, len(self.grid.horizons))
            rows.append(GridAtHorizon(verdict, genes.best_c, genes.best))

            top = at_horizon["top_features"]
            model, signature = self._signature(top, genes.nested)
            clinical_names = (
                [] if signature["method"].iloc[0] == 1 else list(cohort.clinical.columns)
            )
            choices.append((model, clinical_names + signature["feature"].tolist()))
            size = _choose(at_horizon, {"model": "forest", "method": 2}).best.size
            mapped = top[top["method"] == 2]["feature"][:size].tolist()
            clusters = three_clusters(z_scores(cohort, mapped), self.options.seed)
            tables |= heat_map(f"heat_map_{number}", cohort, mapped, horizon, clusters)

        grid = tables["scores"].groupby(["horizon", *SETTING], as_index=False)["c_harrell"].mean()
        result = GridResult(
            rows,
            Folds.of(self.splits),
            grid,
            pd.concat(nested, ignore_index=True),
            tables["top_features"],
            self._shared_genes(tables["top_features"]),
            self._censoring_table(),
            signature,
            pd.DataFrame(comparisons),
        )
        models = {"model": refit(cohort, self.grid, self.options, choices)}
        return Findings({}, tables, models).with_result(result)

    def _contrast(self, horizon: Horizon, a: Choice | None, b: Choice) -> tuple[Contrast, HeldOut]:
        predictions = pd.concat([a and a.predictions, b.predictions])
        return Contrast(a.arm if a else None, b.arm), HeldOut.at(horizon, self.cohort, predictions)

    def _contrasts(self) -> Iterator[tuple[int, dict[str, str], dict[str, str]]]:
        """The number of the paper's table, and the two groups of settings that it compares."""
        sets = [name for name, table in self.grid.clinical_sets.items() if table.shape[1]]
        for name in (*sets, CLINICAL_GENE):
            yield 3, {"feature_set": name, "model": "cox"}, {"feature_set": name, "model": "forest"}
        if CLINICAL_ONLY in sets:
            for name in (*sets[1:], CLINICAL_GENE):
                yield 4, {"feature_set": CLINICAL_ONLY}, {"feature_set": name}
            yield (
                5,
                {"feature_set": CLINICAL_ONLY, "model": "cox"},
                {"feature_set": CLINICAL_GENE, "model": "forest"},
            )

    def _comparison(self, horizon: Horizon, a: Choice, b: Choice) -> dict[str, float]:
        contrast, held_out = self._contrast(horizon, a, b)
        gain = contrast.gain(held_out, len(self.grid.horizons))
        counts = np.array([a.pairs, b.pairs])
        return {
            "best_first": a.best_c,
            "best_second": b.best_c,
            "size_first": a.best.size,
            "size_second": b.best.size,
            "chi_square_p": (
                stats.chi2_contingency(counts).pvalue if counts.sum(axis=0).all() else 1.0
            ),
            "nested_first": gain.before,
            "nested_second": gain.after,
            "delta": gain.delta,
            "delta_low": gain.delta_ci[0],
            "delta_high": gain.delta_ci[1],
            "confidence": gain.confidence,
            "p_value": gain.p_value,
        }

    def _shared_genes(self, top: pd.DataFrame) -> pd.DataFrame:
        lists = top[top["method"] == 2].groupby("horizon")["feature"].agg(list)
        rows = [
            (a, b, gene)
            for a, b in combinations(lists.index, 2)
            for gene in lists[a]
            if gene in lists[b]
        ]
        return pd.DataFrame(rows, columns=["horizon", "other_horizon", "feature"])

    def _signature(self, top: pd.DataFrame, nested: pd.DataFrame) -> tuple[str, pd.DataFrame]:
        """The model that one horizon's inner folds chose most, and its features on all patients."""
        model, method, size = nested.groupby(["model", "method", "size"]).size().idxmax()
        length = (
            size if method == 1 else self.grid.added_genes()[self.grid.options.sizes.index(size)]
        )
        ranked = top[top["method"] == method][:length]
        return model, ranked[["feature", "kind", "weight", "method"]].reset_index(drop=True)

    def _censoring_table(self) -> pd.DataFrame:
        times = yearly_times(self.grid.horizons, self.cohort.time_unit)
        table = pd.DataFrame(
            {name: status_words(self.cohort.outcome, t) for name, t in times.items()}, dtype=object
        )
        table.insert(0, "id", self.cohort.ids)
        return table[self.cohort.is_first_row].reset_index(drop=True)


def _choose(tables: Tables, among: Mapping[str, object]) -> Choice:
    outer, inner = (
        table[(table[list(among)] == list(among.values())).all(axis="columns")]
        for table in (tables["scores"], tables["inner_scores"])
    )
    arm = Arm("/".join(map(str, among.values())), "chosen by inner folds")
    means = outer.groupby(SETTING)["c_harrell"].mean()
    first_repeat = (
        outer[outer["repeat"] == 1]
        .groupby(SETTING)[["concordant", "discordant", "tied_risk"]]
        .sum()
    )
    concordant, discordant, tied = first_repeat.loc[means.idxmax()]
    inner_means = inner.groupby(_FOLD + SETTING, as_index=False)["c_harrell"].mean()
    chosen = inner_means.loc[inner_means.groupby(_FOLD)["c_harrell"].idxmax(), _FOLD + SETTING]
    return Choice(
        Setting(*means.idxmax()),
        float(means.max()),
        (concordant + tied / 2, discordant + tied / 2),
        chosen.merge(outer)[outer.columns],
        arm,
        chosen.merge(tables["predictions"]).assign(**arm.labels),
    )
