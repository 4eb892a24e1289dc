"""Finds the patients of one cohort who are also in another. No outcome takes part."""

import re

import numpy as np
import pandas as pd
from scipy import stats

from survrelief._types import Array, Flags
from survrelief.io.checks.twin_profiles import twins_among
from survrelief.io.gene_names import gene_positions
from survrelief.io.ids import TCGA_BARCODE, loosely
from survrelief.io.origin import Reading
from survrelief.models.gene_ranks import normal_scores

_MOST_GENES = 1000
_ACCESSION = re.compile(r"tcga\w{6}|[a-z]{3,4}\d{5,}")
"""An archive's id, such as GEO's, which no two cohorts share by chance."""
_CHANCE = 1e-4


def shared_patients(later: Reading, earlier: Reading) -> tuple[Flags, Flags, int]:
    """The rows of ``later`` that are found by id, and by profile; and the number of genes
    compared."""
    places = gene_positions(later.expression.names, earlier.expression.names)
    genes = np.flatnonzero(places >= 0)
    genes = genes[:: 1 + len(genes) // _MOST_GENES]
    own = np.nan_to_num(normal_scores(later.expression.values[:, genes]))
    other = np.nan_to_num(normal_scores(earlier.expression.values[:, places[genes]]))
    return _by_id(later, earlier, own, other), twins_among(own, other), len(genes)


def _patient_keys(reading: Reading) -> pd.Series:
    ids = reading.clinical.index.to_series(index=range(len(reading.clinical))).str.replace(
        r"#\d+$", "", regex=True
    )
    barcodes = ids.str.extract(TCGA_BARCODE)[0]
    return barcodes.where(barcodes.notna(), ids).map(loosely)


def _by_id(later: Reading, earlier: Reading, own: Array, other: Array) -> Flags:
    """Cohorts often number their patients alike, so a plain id counts only where the values agree
    too, in more pairs than chance explains."""
    keys = _patient_keys(later)
    known = _patient_keys(earlier).drop_duplicates()
    match = np.append(known.index, -1)[pd.Index(known).get_indexer(keys)]
    rows = np.flatnonzero(match >= 0)
    is_shared = (match >= 0) & keys.map(lambda key: bool(_ACCESSION.fullmatch(key))).to_numpy(bool)
    cells = [reading.clinical.astype(object).to_numpy() for reading in (later, earlier)]
    is_alike = np.zeros((len(rows), len(other)), dtype=bool)
    for k, row in enumerate(rows if cells[0].size else []):
        is_alike[k] = (
            (cells[0][row] == cells[1]) | pd.isna(cells[0][row]) | pd.isna(cells[1])
        ).all(axis=1)
    likeness = own[rows] @ other.T
    is_nearest = (likeness == likeness.max(axis=1, keepdims=True)) & bool(own.shape[1])
    for evidence in (is_alike, is_nearest):
        agrees = evidence[np.arange(len(rows)), match[rows]]
        if stats.poisson.sf(agrees.sum() - 1, 2 * evidence.mean(axis=1).sum()) < _CHANCE:
            is_shared[rows if agrees.mean() > 0.5 else rows[agrees]] = True
    return is_shared
