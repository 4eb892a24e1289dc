"""Plans the folds, and turns their scores into a verdict, a signature and models."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from survrelief.base.errors import DataError
from survrelief.prediction import written
from survrelief.prediction.model import StudyModel
from survrelief.prediction.risk_groups import RISK_GROUPS
from survrelief.prepare.cohort import Cohort
from survrelief.readers.gene_names import read_gene_sets
from survrelief.sections import external_validation as elsewhere
from survrelief.selection.registry import SELECTORS
from survrelief.study import absolute_risk, signature
from survrelief.study.arms import CLINICAL, COMBINED, SIGNATURE
from survrelief.study.contrasts import (
    CHANCE,
    Contrast,
    HeldOut,
    confirmed_by_information,
    shows_information,
)
from survrelief.study.default_options import AddedValueOptions
from survrelief.study.design import Design
from survrelief.study.final_fit import EVERYONE, fit_everyone
from survrelief.study.fold_tasks import fit_fold, fit_permuted
from survrelief.study.folds import Fold
from survrelief.study.hazard_ratios import GENE_SCORE, hazard_ratios
from survrelief.study.heat_map import heat_map
from survrelief.study.learners import HYBRID
from survrelief.study.protocol import Findings, StudyProtocol
from survrelief.study.saved_models import kept_models
from survrelief.study.scoring import Tables
from survrelief.study.splits import describe_splits, planned_splits
from survrelief.study.subgroups import subgroup_labels, subgroup_rows
from survrelief.study.tasks import Task


class AddedValue(StudyProtocol):
    tables = (
        *("scores", "predictions", "permutations", *absolute_risk.TABLES),
        *("signature", "signature_lengths", "heat_map", "heat_map_tree", "further_rows"),
        *("gene_sets", *written.TABLES, "hazard_ratios", "subgroups", "drivers"),
    )
    takes_any_cohort = True

    def __init__(self, cohort: Cohort, options: AddedValueOptions) -> None:
        super().__init__(cohort, options)
        self.horizons, self.splits = planned_splits(cohort, options)
        elsewhere.refuse_small_validation_cohorts(cohort, self.horizons[-1])
        self.design = Design.of(cohort, list(options.reference))
        self.contrast = self.design.main
        selectors = {
            selector.label: selector
            for selector in SELECTORS.values()
            if selector.weigh_genes and (cohort.outcome.is_plain or not selector.needs_labels)
        }
        genes = cohort.expression.names
        lengths = sorted({min(length, len(genes)) for length in options.signature_lengths})
        self.search = signature.Search(selectors, lengths)
        for name, is_given in (
            ("permutations", options.permutations),
            ("gene-sets", options.gene_sets),
        ):
            if is_given and not cohort.blocks:
                raise DataError(f"--{name} tests the genes, but none were given.")
        self.gene_sets = read_gene_sets(options.gene_sets, genes) if options.gene_sets else {}
        self.withheld: dict[str, str] = {}
        self.subgroups = {name: subgroup_labels(cohort, name) for name in options.subgroups}

    def tasks(self) -> list[Task]:
        shared = {"horizons": self.horizons, "search": self.search}
        whole = {"seed": self.options.seed, "contrast": self.contrast, "gene_sets": self.gene_sets}
        permuted = {
            "arm": self.contrast.arm,
            "splits": [split for split in self.splits if split.repeat == 1],
            "horizons": self.horizons,
            "seed": self.options.seed,
        }
        return [
            Task(fit_everyone, shared | whole),
            *(
                Task(fit_fold, shared | {"split": split, "arms": self.design.arms})
                for split in self.splits
            ),
            *(
                Task(fit_permuted, permuted | {"number": k + 1})
                for k in range(self.options.permutations)
            ),
        ]

    def summarize(self, tables: Tables) -> Findings:
        cohort = self.cohort
        facts = tables.pop(EVERYONE)
        for name in ("scores", "predictions"):
            tables[name] = tables[name].sort_values("horizon", kind="stable", ignore_index=True)
        own = tables["predictions"][
            tables["predictions"]["model"].isin([HYBRID, signature.FORMULA])
        ]
        held_out = {horizon: HeldOut.at(horizon, cohort, own) for horizon in self.horizons}
        last = held_out[self.horizons[-1]]
        rows = [
            self.contrast.verdict(held, horizon, len(self.horizons))
            | self._accuracy(tables["scores"], horizon.time)
            | {"fold_noise": self.contrast.fold_noise(held, len(self.horizons))}
            for horizon, held in held_out.items()
        ]
        if "permutations" in tables:
            self._add_permutation_test(rows, tables)
        summary: dict[str, Any] = {
            "p_information": _simes(facts.get("blocks", {})),
            "horizons": rows,
        }
        summary |= describe_splits(self.splits)
        models, narrow = kept_models(cohort, self.horizons, self.options.seed, facts, last)
        self.withheld = elsewhere.crippled_cohorts(cohort, models["model"])
        for key, contrasts in (("blocks", self.design.blocks), ("known", self.design.known)):
            summary[key] = [
                {"name": name}
                | facts[key][name]
                | {label: self._gain(contrast, last) for label, contrast in own.items()}
                for name, own in contrasts.items()
            ]
        if cohort.blocks:
            summary["signature"] = self._signature(facts, narrow, last, tables)
        else:
            tables["signature"] = pd.DataFrame(columns=signature.COLUMNS)
        summary["formula"] = self._formula(models.get("formula_model"), last, tables)
        tables |= self._usual_tables(last, tables)
        summary |= self._elsewhere(held_out, rows, models, tables)
        _confirm_verdicts(summary)
        return Findings(summary, tables, models)

    def _gain(self, contrast: Contrast, held_out: HeldOut) -> dict[str, Any]:
        """At the last horizon; pooled, if cohorts were left out."""
        if not self.cohort.is_merged:
            return contrast.gain(held_out).fields()
        entries = elsewhere.left_out_rows("cohort", contrast, {self.horizons[-1]: held_out}, {})
        rows = [entry["horizons"][0] for entry in entries if entry["name"] not in self.withheld]
        return elsewhere.pooled_gain(rows, 1)

    def _signature(
        self, facts: dict[str, Any], narrow: Fold, last: HeldOut, tables: Tables
    ) -> dict[str, Any]:
        genes = facts["genes"]
        lists = tables.pop("fold_signatures")
        frequency = np.bincount(
            lists["gene"].to_numpy(np.intp), minlength=len(self.cohort.expression.names)
        ) / len(self.splits)
        tables["signature"]["fold_frequency"] = frequency[genes]
        if len(genes):
            combined = last.of(self.contrast.arm).query("repeat == 1").set_index("id")
            groups = pd.Index(RISK_GROUPS).get_indexer(combined["risk_group"][self.cohort.ids])
            tables |= heat_map(
                "heat_map",
                narrow.cohort,
                tables["signature"]["feature"].tolist(),
                narrow.horizon,
                groups + 1,
            )
        sizes = lists.groupby(["repeat", "fold"]).size().tolist()
        sizes += [0] * (len(self.splits) - len(sizes))
        kept = signature.gain_kept(self.contrast, last, len(self.horizons))
        if self.cohort.is_merged:
            kept |= self._gain(Contrast(self.contrast.baseline, signature.ARM), last)
        is_kept = kept["keeps_gain"] and kept["delta_ci"][0] > 0 and len(genes) > 0
        return kept | {
            "horizon": narrow.horizon.time,
            "label": narrow.horizon.label,
            "selector": facts["selector"],
            "length": len(genes),
            "keeps_gain": is_kept and shows_information(_simes(facts["blocks"])),
            "lengths_in_folds": [min(sizes), max(sizes)],
            "stability": signature.stability(frequency, len(self.splits)),
            "overlap_between_halves": facts["overlap_between_halves"],
        }

    def _formula(self, model: StudyModel | None, last: HeldOut, tables: Tables) -> dict[str, Any]:
        arm = signature.FORMULA_ARM if self.cohort.blocks else signature.CLINICAL_FORMULA_ARM
        if model:
            tables |= written.written_tables(model)
        horizon = self.horizons[-1]
        return {"horizon": horizon.time, "label": horizon.label} | self._gain(
            Contrast(self.contrast.baseline, arm), last
        )

    def _usual_tables(self, last: HeldOut, tables: Tables) -> Tables:
        cohort = self.cohort
        scores = tables["scores"][_is_shown(tables["scores"])]
        first = tables["predictions"][
            _is_shown(tables["predictions"]) & (tables["predictions"]["repeat"] == 1)
        ]
        usual = absolute_risk.absolute_risk_tables(cohort, first, scores)
        if cohort.cohort_names:
            parts = [(", ".join(cohort.cohort_names), usual)]
            for name, rows in first.groupby("cohort", sort=False) if cohort.is_merged else []:
                own = absolute_risk.absolute_risk_tables(
                    cohort, rows[rows["feature_set"] == self.contrast.arm.feature_set]
                )
                parts.append(
                    (name, {key: own[key] for key in own.keys() & {"calibration_summary"}})
                )
            usual = {
                key: pd.concat(
                    [own[key].assign(cohort=name) for name, own in parts if key in own],
                    ignore_index=True,
                )
                for key in usual
            }
        variables = cohort.clinical.drop(columns=[cohort.strata] if cohort.strata else [])
        if cohort.blocks:
            variables = variables.assign(
                **{GENE_SCORE: last.mean_score(self.contrast.arm, "gene_score")}
            )
        rows = cohort.is_first_row
        groups = None if cohort.groups is None else cohort.groups[rows]
        usual["hazard_ratios"] = hazard_ratios(variables[rows], last.outcome[rows], groups)
        if self.subgroups:
            usual["subgroups"] = pd.concat(
                [subgroup_rows(*own, self.contrast, last) for own in self.subgroups.items()],
                ignore_index=True,
            )
        if cohort.patients is not None:
            usual["further_rows"] = pd.DataFrame({"id": cohort.ids[~cohort.is_first_row]})
        return usual

    def _elsewhere(
        self,
        held_out: dict[Any, HeldOut],
        rows: list[dict[str, Any]],
        models: dict[str, StudyModel],
        tables: Tables,
    ) -> dict[str, Any]:
        """Adds the validation cohorts to the ``tables``. If cohorts were left out, their pooled
        gain becomes the verdict in ``rows``."""
        cohort = self.cohort
        summary = {}
        if "group" in tables["scores"]:
            summary["groups"] = elsewhere.left_out_rows("group", self.contrast, held_out, {})
        if not cohort.cohort_names:
            return summary
        entries = elsewhere.development_entries(self.contrast, held_out, self.withheld)
        if cohort.is_merged:
            for row, pooled in zip(
                rows, elsewhere.pooled_rows(entries, self.horizons), strict=True
            ):
                row |= pooled
        refit = partial(
            elsewhere.refit_without,
            cohort=cohort,
            arm=self.contrast.arm,
            model=models["model"],
            horizons=self.horizons,
            seed=self.options.seed,
        )
        for name, own in cohort.validation.items():
            entry, further = elsewhere.validation_entry(name, own, models, refit)
            entries.append(entry)
            tables |= {
                key: pd.concat([tables.get(key), table], ignore_index=True)
                for key, table in further.items()
            }
        pooled_gains = elsewhere.pooled_rows(entries, self.horizons) if cohort.blocks else []
        return summary | {"cohorts": entries, "pooled": pooled_gains}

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


def _confirm_verdicts(summary: dict[str, Any]) -> None:
    """Wherever a study says that the genes add value, they must also carry information."""
    entries = [summary, *summary.get("groups", []), *summary.get("cohorts", [])]
    rows = [row for entry in entries for row in entry["horizons"]] + summary.get("pooled", [])
    for row in rows:
        if "genes_add_value" in row:
            row.update(confirmed_by_information(row, summary["p_information"]))


def _is_shown(rows: pd.DataFrame) -> pd.Series:
    """The default learner with and without the genes, and the written model that has some."""
    is_default = (rows["model"] == HYBRID) & rows["feature_set"].isin([CLINICAL, COMBINED])
    return is_default | ((rows["model"] == signature.FORMULA) & (rows["feature_set"] == SIGNATURE))


def _simes(blocks: dict[str, dict[str, Any]]) -> float | None:
    """One p-value for any of the blocks carrying information."""
    p_values = [block["p_information"] for block in blocks.values()]
    return float(stats.false_discovery_control(p_values).min()) if p_values else None
