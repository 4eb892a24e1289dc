"""Plans the grid, and sets the paper's figures beside valid ones."""

import dataclasses
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from survrelief.cohort import Cohort
from survrelief.errors import DataError, listing
from survrelief.evaluation.contrasts import gain_figures, gain_sentences, gain_summary
from survrelief.evaluation.heat_map import heat_map, three_clusters, z_scores
from survrelief.evaluation.splits import describe_splits, inner_splits, survival_splits
from survrelief.execution.tasks import Findings, Tables, Task
from survrelief.horizons import parse_horizons, yearly_times
from survrelief.outcome import censoring_table
from survrelief.protocols.horizon_grid.folds import (
    CLINICAL_GENE,
    CLINICAL_ONLY,
    Grid,
    fit_split,
    rank_everyone,
    refit,
)
from survrelief.selection.labels import class_labels
from survrelief.settings.study import StudyConfig

SETTING = ["model", "feature_set", "method", "size"]
_FOLD = ["repeat", "fold"]


@dataclasses.dataclass(frozen=True)
class Choice:
    """The best of some settings, chosen as the paper does and chosen honestly."""

    best: dict[str, Any]
    """The setting with the highest mean C on the folds that also report it."""
    best_c: float
    pairs: tuple[float, float]
    """Its concordant and other pairs in the first repeat."""
    nested: pd.DataFrame
    """Each outer fold's row for the setting that its inner folds chose."""


class HorizonGrid:
    def __init__(self, cohort: Cohort, config: StudyConfig) -> None:
        if not len(cohort.gene_names):
            raise DataError("The horizon-grid protocol needs an expression file.")
        self.cohort, self.config = cohort, config
        options = config.horizon_grid
        horizons = parse_horizons(config.horizons, config.time_unit, cohort.time)
        self.splits = survival_splits(cohort, horizons, config)
        horizons = [
            h.within_follow_up(cohort.time, cohort.event, [s.test for s in self.splits])
            for h in horizons
        ]
        self.inner = [
            s
            for outer in self.splits
            for s in inner_splits(cohort, horizons, outer, options.inner_folds)
        ]
        for horizon in horizons:
            class_labels(cohort, horizon)
            labels = (class_labels(cohort, horizon, 0, s.train)[s.train] for s in self.inner)
            if any(len(set(own) & {0, 1}) < 2 for own in labels):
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
        return [
            *(
                Task(fit_split, {"grid": self.grid, "split": s, "is_inner": False})
                for s in self.splits
            ),
            *(
                Task(fit_split, {"grid": self.grid, "split": s, "is_inner": True})
                for s in self.inner
            ),
            Task(rank_everyone, {"grid": self.grid}),
        ]

    def summarize(self, tables: Tables) -> Findings:
        rows, comparisons, nested, choices = [], [], [], []
        top = tables["top_features"]
        for number, horizon in enumerate(self.grid.horizons, 1):
            outer, inner = (
                tables[name][tables[name]["horizon"] == horizon.time]
                for name in ("scores", "inner_scores")
            )
            for table, first, second in self._contrasts():
                a, b = _choose(outer, inner, first), _choose(outer, inner, second)
                names = {
                    "table": table,
                    "first": "/".join(first.values()),
                    "second": "/".join(second.values()),
                }
                comparisons.append({"horizon": horizon.time} | names | self._comparison(a, b))
            genes = _choose(outer, inner, {"feature_set": CLINICAL_GENE})
            clinical = None
            if self.cohort.clinical.shape[1]:
                clinical = _choose(outer, inner, {"feature_set": CLINICAL_ONLY}).nested
            nested += [clinical, genes.nested]
            gain = gain_summary(
                self.cohort, horizon, clinical, genes.nested, len(self.grid.horizons)
            )
            model, signature = self._signature(top[top["horizon"] == horizon.time], genes.nested)
            kept = [] if signature["method"].iloc[0] == 1 else list(self.cohort.clinical.columns)
            choices.append((model, kept + signature["feature"].tolist()))
            rows.append(gain | {"c_best_of_many": genes.best_c, "best_of_many": genes.best})

            size = _choose(outer, inner, {"model": "forest", "method": 2}).best["size"]
            mapped = top[(top["horizon"] == horizon.time) & (top["method"] == 2)]["feature"][:size]
            clusters = three_clusters(z_scores(self.cohort, mapped.tolist()), self.config.seed)
            tables |= heat_map(
                f"heat_map_{number}", self.cohort, mapped.tolist(), horizon, clusters
            )

        grid = tables["scores"].groupby(["horizon", *SETTING], as_index=False)["c_harrell"].mean()
        tables |= {
            "grid": grid,
            "nested": pd.concat(nested, ignore_index=True),
            "shared_genes": self._shared_genes(top),
            "censoring_table": self._censoring_table(),
            "signature": signature,
            "comparisons": pd.DataFrame(comparisons),
        }
        summary = {"horizons": rows, "answer": gain_sentences(rows, self.cohort)} | describe_splits(
            self.splits
        )
        return Findings(
            summary, tables, {"model": refit(self.cohort, self.grid, self.config, choices)}
        )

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

    def _comparison(self, a: Choice, b: Choice) -> dict[str, Any]:
        gain = gain_figures(self.cohort, a.nested, b.nested, len(self.grid.horizons))
        counts = np.array([a.pairs, b.pairs])
        return {
            "best_first": a.best_c,
            "best_second": b.best_c,
            "size_first": a.best["size"],
            "size_second": b.best["size"],
            "chi_square_p": (
                stats.chi2_contingency(counts).pvalue if counts.sum(axis=0).all() else 1.0
            ),
            "nested_first": gain["c_clinical"],
            "nested_second": gain["c_combined"],
            "delta": gain["delta"],
            "delta_low": gain["delta_ci"][0],
            "delta_high": gain["delta_ci"][1],
            "p_value": gain["p_value"],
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
        times = yearly_times(self.grid.horizons, self.config.time_unit)
        table = censoring_table(self.cohort.time, self.cohort.event, list(times.values())).astype(
            object
        )
        table = table.set_axis(list(times), axis="columns")
        table.insert(0, "id", self.cohort.ids)
        return table[self.cohort.is_first_row].reset_index(drop=True)


def _choose(outer: pd.DataFrame, inner: pd.DataFrame, among: dict[str, Any]) -> Choice:
    outer, inner = (
        t[(t[list(among)] == list(among.values())).all(axis="columns")] for t in (outer, inner)
    )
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
        dict(zip(SETTING, means.idxmax(), strict=True)),
        float(means.max()),
        (concordant + tied / 2, discordant + tied / 2),
        chosen.merge(outer)[outer.columns],
    )
