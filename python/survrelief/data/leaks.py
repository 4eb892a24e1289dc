"""Refuses predictors that are outcomes under another name."""

import re

import numpy as np
import pandas as pd

from survrelief._types import Array, Flags, Floats
from survrelief.errors import DataError
from survrelief.estimators.design import column_means

_ENDPOINT = (
    r"(os|rfs|dfs|pfs|dss|pfi|dfi|dmfs|efs|(overall|(relapse|disease|progression).?free).?survival)"
)
_OUTCOME_NAME = re.compile(
    rf"_?({_ENDPOINT}.?(time|days|months|years|status|event|ind)|vital.?status|days.?to.?(death|last.?follow.?up)|time.?to.?event|event)",
    re.IGNORECASE,
)
# EFS is also a gene, so a bare endpoint counts only among clinical columns.
_BARE_ENDPOINT = re.compile(rf"_?{_ENDPOINT}", re.IGNORECASE)
_FEWEST_PATIENTS, _COPY = 20, 0.97


def refuse_outcomes(
    file: str,
    clinical: pd.DataFrame,
    genes: Array,
    gene_names: Array,
    time: Floats,
    event: Flags,
    cleared: list[str],
) -> None:
    found = {
        name: "is named like an outcome"
        for name in (*clinical.columns, *gene_names)
        if _OUTCOME_NAME.fullmatch(name)
    }
    found |= {
        name: "is named like an outcome"
        for name in clinical.columns
        if _BARE_ENDPOINT.fullmatch(name)
    }
    if len(time) >= _FEWEST_PATIENTS:
        for name, column in clinical.items():
            if reason := _copies_outcome(column, time, event):
                found[name] = reason
        for what, outcome in (("follow-up time", time), ("status", event)):
            found |= dict.fromkeys(
                gene_names[np.abs(_correlations(genes, outcome)) > _COPY], f"repeats the {what}"
            )
    for name, reason in found.items():
        if name.casefold() not in map(str.casefold, cleared):
            raise DataError(
                f"The predictor {name!r} in {file} {reason}, so it would leak the answer. Leave it"
                " out. If it really was known at the start of follow-up, name it in"
                " --not-outcomes."
            )


def _copies_outcome(column: pd.Series, time: Floats, event: Flags) -> str | None:
    is_known = column.notna().to_numpy()
    has_both = min(event.sum(), np.sum(~event)) >= _FEWEST_PATIENTS // 2
    if has_both and abs(is_known[event].mean() - is_known[~event].mean()) > 0.9:
        return "is filled in for one status only"
    if has_both and 2 <= column.nunique() <= 6 and is_known.sum() >= _FEWEST_PATIENTS:
        counts = pd.crosstab(column[is_known].to_numpy(), event[is_known]).to_numpy()
        if counts.shape[1] == 2 and counts.min(axis=1).sum() <= 0.03 * counts.sum(axis=0).min():
            return "repeats the status"
    if column.dtype.kind == "f" and is_known.sum() >= _FEWEST_PATIENTS:
        ranks = (
            pd.DataFrame({"x": column[is_known].to_numpy(), "time": time[is_known]})
            .rank()
            .to_numpy()
        )
        if _correlations(ranks[:, :1], ranks[:, 1])[0] > _COPY:
            return "repeats the follow-up time"
    return None


def _correlations(x: Array, y: Array) -> Floats:
    """Over each column's known rows; 0 if those are few or constant."""
    centred, result = y - y.mean(), np.zeros(x.shape[1])
    step = 1 + 2**21 // len(x)
    for first in range(0, x.shape[1], step):
        block = x[:, first : first + step].astype(float)
        variation = centred @ centred
        if (is_known := ~np.isnan(block)).all():
            block -= block.mean(axis=0)
        else:
            n = is_known.sum(axis=0)
            block = np.nan_to_num(block - column_means(block)) * (n >= _FEWEST_PATIENTS)
            variation = np.maximum(
                centred**2 @ is_known - (centred @ is_known) ** 2 / np.maximum(n, 1), 0
            )
        size = np.sqrt(np.einsum("ij,ij->j", block, block) * variation)
        np.divide(centred @ block, size, out=result[first : first + step], where=size > 1e-4)
    return result
