"""Which scale a matrix is on, and its conversion to logs.

The default study ranks each gene, so only the correction for sequencing depth can change its
result. Every judgement here rests on shares of cells, never on one.
"""

import numpy as np

from survrelief.base.errors import DataError
from survrelief.base.types import Array, Floats
from survrelief.data.outcome import Outcome
from survrelief.metrics.concordance import concordance_of
from survrelief.readers.expression import Matrix
from survrelief.readers.options import Scale

DESCRIPTIONS = {
    "log": "log (logs, scores or codes: left as they are)",
    "linear": "linear (turned into log2(x + 1), with no correction for depth)",
    "counts": "counts (turned into log2(counts per million + 1))",
    "log-counts": "log-counts (log2(count + 1), turned into log2(counts per million + 1))",
}
WITH_DEPTH = ("counts", "log-counts")

_STRAY_SHARE = 0.01
"""So many cells may be negative or fractional without changing what a matrix is."""
_LARGEST_LOG = 25
"""No log2 count reaches it."""
_LARGEST_CODE = 10
_LARGEST_SCORE = 300
"""Of bounded scores, such as H-scores."""
_FEWEST_FOR_DEPTH = 15
"""Fewer genes can rise and fall together by biology alone, and their total is themselves."""
_FEWEST_IN_A_LIBRARY = 100
"""So many unbounded whole numbers are read counts, even if their totals hardly differ."""
_FEWEST_GENOME_WIDE = 1000
_LEAST_DEPTH_SPREAD = 0.15
"""The standard deviation of log depth. Normalised public cohorts stay under 0.09."""
_MOST_DEPTH_LEFT = 0.75
"""Of its variance. Arrays that were scaled to one mean keep all of it."""
_SAMPLE_ROWS = 500
_SAMPLE_GENES = 2000


def judge_scale(matrix: Matrix, outcome: Outcome | None) -> Scale:
    """The outcome never chooses between scales. It can only turn a judgement into a question."""
    n_rows, n_genes = matrix.values.shape
    rows = slice(None, None, 1 + n_rows // _SAMPLE_ROWS)
    sample = matrix.values[rows, :: 1 + n_genes // _SAMPLE_GENES].astype(float)
    sample[np.isinf(sample)] = np.nan
    known = sample[~np.isnan(sample)]
    if not known.size or np.mean(known < 0) > _STRAY_SHARE:
        return "log"
    top = np.quantile(known, 1 - _STRAY_SHARE)
    is_whole = np.mean(known != known.round()) <= _STRAY_SHARE
    is_logged = top <= _LARGEST_LOG and not is_whole
    is_skewed = np.minimum(known, top).mean() > 1.2 * np.median(known)
    unchanged: Scale = "linear" if top > _LARGEST_LOG and is_skewed else "log"
    if is_logged:
        is_whole = _are_logs_of_counts(known, 2)
        if n_genes >= _FEWEST_GENOME_WIDE and not is_whole:
            _refuse_other_bases(matrix.name, known)
        # Logs of estimated counts are not whole, but pile up at zero.
        if not is_whole and np.mean(known == 0) < _STRAY_SHARE:
            return "log"
        sample = np.exp2(np.minimum(sample, 2 * _LARGEST_LOG)) - 1
        top = 2**top - 1
    if top <= _LARGEST_CODE or n_genes < (_FEWEST_FOR_DEPTH if is_whole else _FEWEST_GENOME_WIDE):
        return unchanged
    depth, is_shared = _log_depth(sample)
    is_library = is_whole and n_genes >= _FEWEST_IN_A_LIBRARY and top > _LARGEST_SCORE
    if not is_shared and not is_library:
        return unchanged
    scale: Scale = "log-counts" if is_logged else "counts"
    if not is_whole and not _totals_explain(depth, matrix.values[rows], scale):
        return unchanged
    is_bounded = top <= _LARGEST_SCORE and np.mean(known[known > 0] % 5 == 0) > 0.5
    is_panel = n_genes < _FEWEST_GENOME_WIDE and is_shared
    if is_panel and (is_bounded or outcome is None or _is_prognostic(depth, outcome[rows])):
        raise DataError(
            f"The {n_genes} genes in {matrix.name} rise and fall together from patient to"
            " patient. That may be sequencing depth, or the very signal that is sought. If they"
            f" are raw counts, add --expression-scale {scale}, which divides by each patient's"
            f" total. If not, add --expression-scale {'log' if is_logged else 'linear'}."
        )
    return scale


def could_be_logs(tops: Array) -> bool:
    """From each gene's largest value."""
    known = tops[~np.isnan(tops)]
    return not known.size or bool(np.quantile(known, 0.9) <= _LARGEST_LOG)


def _are_logs_of_counts(values: Floats, base: float) -> bool:
    """The smallest values survive rounding best, so they are the ones tested."""
    counts = base ** np.unique(values[values > 0])[:30] - 1
    is_whole = np.abs(counts - counts.round()) < 0.12
    return len(counts) >= 10 and len(np.unique(counts[is_whole].round())) >= 0.7 * len(counts)


def _refuse_other_bases(file: str, values: Floats) -> None:
    for name, base in (("ln", np.e), ("log10", 10)):
        if _are_logs_of_counts(values, base):
            raise DataError(
                f"{file} seems to hold {name}(count + 1), with sequencing depth still in it. Give"
                " the raw counts or log2(count + 1), or keep these with --expression-scale log."
            )


def _log_depth(values: Floats) -> tuple[Floats, bool]:
    """Each patient's typical log ratio to the genes' medians, and whether nearly every gene follows
    it. Each half of the genes is held against the other half's, so that none follows itself."""
    logs = np.log(np.fmax(values, 0) + 0.5)
    is_missing = np.isnan(values)
    is_expressed = (np.mean(values > 0, axis=0) > 0.5) & (is_missing.mean(axis=0) < 0.1)
    if is_expressed.sum() < _FEWEST_FOR_DEPTH / 2 or len(values) < 10:
        return np.zeros(len(values)), False
    ratios = np.where(is_missing, 0, logs - np.median(logs, axis=0))[:, is_expressed]
    ratios -= ratios.mean(axis=0)
    halves = ratios[:, ::2], ratios[:, 1::2]
    first, second = (np.median(half, axis=1) for half in halves)
    follows = np.append(second @ halves[0], first @ halves[1]) > 0
    is_large = np.cov(first, second)[0, 1] > _LEAST_DEPTH_SPREAD**2
    return (first + second) / 2, bool(is_large and follows.mean() >= 0.9)


def _totals_explain(depth: Floats, genes: Array, scale: Scale) -> bool:
    """Whether dividing by each patient's total would take much of their shared level away.
    Arrays that were floored at zero look like estimated counts in every other way."""
    log_totals = np.log1p(np.fmax(totals(unlogged_in_place(genes.copy(), scale)), 0))
    return bool(np.var(depth - log_totals) < _MOST_DEPTH_LEFT * np.var(depth))


def _is_prognostic(score: Floats, outcome: Outcome) -> bool:
    if not (outcome.event & (outcome.time < outcome.time.max())).any():
        return False
    c = concordance_of(outcome, score)
    return abs(c.estimate - 0.5) > max(2.5 * c.se, 0.05)


def unlogged_in_place(genes: Array, scale: Scale) -> Array:
    if scale == "log-counts":
        np.exp2(np.minimum(genes, 100, out=genes), out=genes)
        genes -= 1
    return genes


def totals(counts: Array) -> Floats:
    return counts.sum(axis=1, where=np.isfinite(counts), dtype=float)


def to_logs_in_place(genes: Array, patient_totals: Floats | None = None) -> None:
    """log2(x + 1), of counts per million if there are totals. A stray negative value keeps its
    sign, so the order of a gene's values never changes."""
    if patient_totals is not None:
        genes *= (1e6 / np.where(patient_totals > 0, patient_totals, np.nan))[:, None]
    step = 1 + 2**20 // (1 + genes.shape[1])
    for first in range(0, len(genes), step):
        block = genes[first : first + step].astype(float)
        genes[first : first + step] = np.copysign(np.log2(np.abs(block) + 1), block)


def refuse_impossible(matrix: Matrix, scale: Scale) -> None:
    is_bad = np.isinf(matrix.values)
    remedy = "If that is log(0), use log(x + 1), or leave the cell empty."
    if (
        not is_bad.any()
        and scale != "log"
        and np.sum(matrix.values < 0) > 5 * _STRAY_SHARE * is_bad.size
    ):
        is_bad = matrix.values < 0
        remedy = f"Expression on the scale {scale!r} cannot be negative; see --expression-scale."
    if is_bad.any():
        patient, gene = np.argwhere(is_bad)[0]
        raise DataError(
            f"Gene {matrix.genes[gene]!r} in {matrix.name} is {matrix.values[patient, gene]} for"
            f" patient {matrix.patients[patient]!r}. {remedy}"
        )
