"""Puts raw expression on a log scale. Each patient is converted from their own values alone."""

import numpy as np

from survrelief._types import Array
from survrelief.data.options import Scale

NOTES = {
    "counts": (
        "The genes are raw counts, so each patient's were turned into log2(counts per million + 1)."
    ),
    "linear": "The genes are on a linear scale, so they were turned into log2(x + 1).",
}


def detect_scale(genes: Array) -> Scale:
    """Logs, z-scores, proportions and small codes stay as they are; none of them reaches 100."""
    if not genes.size or not (
        np.fmin.reduce(genes, axis=None) >= 0 and np.fmax.reduce(genes, axis=None) > 100
    ):
        return "log"
    known = genes[:: 1 + genes.size // 2**22]
    known = known[~np.isnan(known)]
    if (known == known.round()).all():
        # Dividing a handful of genes by their total would remove the genes themselves.
        return "counts" if genes.shape[1] >= 5 else "linear"
    if np.mean(known > 100) < 0.001:  # Stray cells among logs.
        return "log"
    if genes.shape[1] >= 5000:  # Estimated counts are not whole. FPKM rescaled so is TPM.
        return "counts"
    return "linear" if known.mean() > 1.2 * np.median(known) else "log"


def to_log_scale(genes: Array, scale: Scale) -> Array:
    """In place."""
    if scale == "counts":
        totals = genes.sum(axis=1, where=~np.isnan(genes), dtype=float, keepdims=True)
        genes *= 1e6 / np.where(totals > 0, totals, np.nan)
    if scale != "log":
        genes += 1
        np.log2(genes, out=genes)
    return genes
