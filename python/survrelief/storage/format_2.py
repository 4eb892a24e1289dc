"""Upgrades format 2, whose study models held their training patients and had no schema."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from survrelief.base.saved_state import restore, saved
from survrelief.base.types import Array
from survrelief.models.gene_ranks import LARGEST_CODE, GeneRanks, beside_clinical
from survrelief.models.score_curves import LEAST_TIED_SHARE, tied_shares
from survrelief.prepare.columns import Column, LevelColumn, NumberColumn
from survrelief.prepare.schema import Schema

_RAMP_WIDTH = 0.02
"""Of a gene's range: several times what rounding to two decimals moves a value."""


def upgraded(tag: str, state: dict[str, Any]) -> Any:
    """Today's object for one of format 2. The objects inside it are already upgraded."""
    if tag == "gene_ranks":
        return SteppedRanks(**state)
    if tag == "inputs":
        return schema(**state)
    if tag == "study_model":
        patients = state.pop("training_patients")
        strata = getattr(state["estimator"], "strata", None)
        state["schema"] = replace(state.pop("inputs"), strata=strata)
        model = restore(tag, state | {"grid": None, "clinical_shares": None})
        return replace(model, training_patients=patients)
    if tag == "gene_range":
        ends = np.array([state["low"], state["high"]])
        state["is_code"] = ((ends % 1 == 0) & (np.abs(ends) <= LARGEST_CODE)).all(axis=0)
    if tag == "block_inputs":
        return restore("block_schema", state | {"is_ranked_by_cohort": False})
    if tag == "training_patients":
        state |= {"id_rows": np.zeros(len(state["hashed_ids"]), np.intp), "records": None}
    return restore(tag, state)


def schema(
    clinical: list[str],
    levels: dict[str, list[str]],
    numbers: dict[str, Any],
    blocks: dict[str, Any],
    missing_values: list[str],
    is_ranked_by_cohort: bool,
) -> Schema:
    columns: dict[str, Column] = {
        name: LevelColumn(levels[name], 0.0) if name in levels else NumberColumn(numbers[name], 0.0)
        for name in clinical
    }
    blocks = {
        name: replace(block, is_ranked_by_cohort=is_ranked_by_cohort)
        for name, block in blocks.items()
    }
    return Schema(columns, None, {}, missing_values, blocks)


@saved("stepped_ranks", "knots")
@dataclass(frozen=True)
class SteppedRanks:
    """Format 2's scores, by the number of quantiles below a value. They are as they were, except
    just beside a value that many training patients shared. There they jumped, and now they
    climb."""

    knots: Array

    def __call__(self, table: pd.DataFrame) -> pd.DataFrame:
        return beside_clinical(table, len(self.knots), self._scores)

    def _scores(self, genes: Array) -> Array:
        ranks = GeneRanks(self.knots)
        scores = ranks.scores(genes)
        starts, ends = tied_shares(ranks)
        is_level = ends - starts >= LEAST_TIED_SHARE
        for gene in np.flatnonzero(is_level.any(axis=1)):
            levels = np.unique(self.knots[gene, is_level[gene]])
            mid_ranks = ranks.of_genes(slice(gene, gene + 1)).scores(levels[:, None])[:, 0]
            width = _RAMP_WIDTH * (np.ptp(self.knots[gene]) or 1)
            for level, mid_rank in zip(levels, mid_ranks, strict=True):
                climbed = np.abs(genes[:, gene] - level) / width
                on_ramp = mid_rank + climbed * (scores[:, gene] - mid_rank)
                scores[:, gene] = np.where(climbed < 1, on_ramp, scores[:, gene])
        return scores
