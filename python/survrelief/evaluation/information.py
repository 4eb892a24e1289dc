"""Do some genes carry information beyond the clinical variables? Tests, not measures of gain."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse, stats

from survrelief._types import Array, Columns, Flags, Floats, Indices, Seed, Table
from survrelief.cohort import Cohort
from survrelief.errors import DataError
from survrelief.models.cox.solver import fit_cox
from survrelief.models.design import some_columns
from survrelief.models.encoding import TableEstimator, encode_levels
from survrelief.models.ensemble.block_ridge import fit_clinical
from survrelief.models.ensemble.clinical_basis import ClinicalBasis
from survrelief.models.ensemble.learners import gene_terms
from survrelief.models.gene_ranks import normal_scores
from survrelief.models.gene_space import GeneSpace
from survrelief.models.parameters import native_seed, whole_number
from survrelief.outcome import Outcome

N_PERMUTATIONS = 1999
_FIRST_LOOK = 199
_HOPELESS = 0.2
"""A p-value above this after the first look is reported as it is."""
_SPARSE_SHARE = 0.25
"""Of the level, spent on the largest single gene. Most prognostic signals are diffuse."""
_SMALLEST_SITE = 10
"""Smaller groups are taken to be patients."""
_CELLS_PER_CHUNK = 2**22


@dataclass(frozen=True)
class InformationTest:
    """``p_value`` is for both statistics together: that of all genes, and the largest single
    one's."""

    p_value: float
    p_diffuse: float
    p_sparse: float
    n_permutations: int


@dataclass(frozen=True)
class Shuffler:
    """Deals patients' rows to other patients, among those who could have been in their place."""

    unit: Indices
    """Rows that move together."""
    kind: Indices
    """Units change places only within a kind: one site, stratum and number of rows."""
    sites: Indices

    @classmethod
    def of(
        cls, outcome: Outcome, groups: Indices | None = None, patients: Indices | None = None
    ) -> Self:
        n_rows = len(outcome)
        unit = np.arange(n_rows) if patients is None else patients
        sites = np.zeros(n_rows, np.intp) if outcome.strata is None else outcome.strata
        if groups is not None and np.median(np.bincount(groups)[groups]) >= _SMALLEST_SITE:
            sites = sites * (groups.max() + 1) + groups
        elif groups is not None:
            unit = groups
        first, unit, sizes = np.unique(
            unit, return_index=True, return_inverse=True, return_counts=True
        )[1:]
        sites = np.unique(sites, return_inverse=True)[1]
        return cls(unit, (sites[first] * (sizes.max() + 1) + sizes)[unit], sites)

    def rows(self, n_permutations: int, rng: np.random.Generator) -> Indices:
        kinds = np.unique(self.kind, return_inverse=True)[1]
        keys = rng.random((n_permutations, self.unit.max() + 1))[:, self.unit] + kinds
        rows = np.empty(keys.shape, dtype=np.intp)
        rows[:, np.lexsort((self.unit, kinds))] = np.argsort(keys, axis=1)
        return rows


@dataclass(frozen=True)
class NullModel:
    """The clinical Cox model, with a baseline for each stratum and site."""

    outcome: Outcome
    terms: Floats
    is_bend: Flags
    shuffler: Shuffler

    @classmethod
    def of(cls, clinical: Array, n_levels: Array, outcome: Outcome, shuffler: Shuffler) -> Self:
        basis = ClinicalBasis.fit(clinical, n_levels > 0)
        outcome = replace(outcome, strata=shuffler.sites if shuffler.sites.any() else None)
        return cls(outcome, basis.expand(clinical), basis.is_bend, shuffler)

    @classmethod
    def of_cohort(cls, cohort: Cohort, rows: Indices, horizon: float) -> Self:
        outcome = cohort.outcome[rows].cut_at(horizon)
        groups, patients = (
            None if own is None else own[rows] for own in (cohort.groups, cohort.patients)
        )
        clinical, n_levels = encode_levels(cohort.clinical)
        return cls.of(clinical[rows], n_levels, outcome, Shuffler.of(outcome, groups, patients))

    def score_test(
        self, z: Array, seed: int, n_permutations: int = N_PERMUTATIONS
    ) -> InformationTest:
        test = self.set_tests(z, None, seed, min(n_permutations, _FIRST_LOOK))[0]
        if test.p_value > _HOPELESS or n_permutations <= _FIRST_LOOK:
            return test
        return self.set_tests(z, None, seed, n_permutations)[0]

    def set_tests(
        self, z: Array, members: list[Indices] | None, seed: int, n_permutations: int
    ) -> list[InformationTest]:
        """One for each set of the standardised genes ``z``, or one for them all.

        Martingale residuals and genes are both freed of the clinical terms, and the residuals are
        then permuted. The diffuse statistic sums the genes' squared scores, less each patient's own
        square: that part would follow the residual's variance, and so the length of follow-up.
        """
        sets = self.outcome.risk_sets()
        fit, _ = fit_clinical(sets, sets.sorted(self.terms), self.is_bend)
        sites = self.shuffler.sites
        known = np.column_stack([self.terms, sites[:, None] == np.arange(sites.max() + 1)])
        directions, sizes = np.linalg.svd(known, full_matrices=False)[:2]
        basis = directions[:, sizes > 1e-8 * sizes[0]]
        observed = sets.unsorted(sets.event - fit.expected)
        observed -= basis @ (observed @ basis)
        rows = self.shuffler.rows(n_permutations, np.random.default_rng(seed))
        residuals = np.vstack([observed, observed[rows]])
        residuals -= residuals @ basis @ basis.T
        residuals /= np.maximum(np.linalg.norm(residuals, axis=1, keepdims=True), 1e-12)
        totals, largest = _statistics(
            z, basis.astype(np.float32), residuals.astype(np.float32), members
        )
        return [_combined(*own) for own in zip(totals.T, largest.T, strict=True)]

    def likelihood_ratio_test(self, score: Floats) -> float:
        """The p-value for adding one score. Where rows are clustered, the statistic is scaled by
        the score's robust variance over its usual one."""
        sets = self.outcome.risk_sets()
        terms = sets.sorted(self.terms)
        base, penalty = fit_clinical(sets, terms, self.is_bend)
        own = sets.sorted((score - score.mean()) / (score.std() or 1))
        x = np.column_stack([terms, own])
        fit = fit_cox(sets, x, np.append(penalty, 1e-6), np.append(base.coef, 0))
        before, after = (
            f.log_likelihood - penalty @ f.coef[: len(penalty)] ** 2 / 2 for f in (base, fit)
        )
        parts = sets.centred(x, fit.expected) @ fit.covariance()[-1] * (sets.event - fit.expected)
        clustered = np.bincount(sets.sorted(self.shuffler.unit), parts)
        inflation = max(float(clustered @ clustered / (parts @ parts + 1e-300)), 1)
        return float(stats.chi2.sf(2 * max(float(after - before), 0) / inflation, 1))


def _statistics(
    z: Array, basis: Array, residuals: Array, members: list[Indices] | None
) -> tuple[Floats, Floats]:
    """Permutations x sets: the diffuse and the sparse statistic."""
    lengths = np.einsum("ij,ij->j", z, z)
    left = lengths - np.square(basis.T @ z).sum(axis=0)
    weight = np.where(left > 1e-3 * lengths, 1 / np.maximum(left, 1e-9), 0).astype(np.float32)
    totals, largest = np.zeros((2, len(residuals), 1 if members is None else len(members)))
    own_squares = np.zeros((len(z), totals.shape[1]), np.float32)
    if members is not None:
        genes = np.concatenate(members)
        cells = genes, np.repeat(np.arange(len(members)), list(map(len, members)))
        is_member = sparse.csr_array(
            (np.ones(len(genes), np.float32), cells), (z.shape[1], len(members))
        )
    step = 1 + _CELLS_PER_CHUNK // max(len(z), len(residuals)) // 4
    for first in range(0, z.shape[1], step):
        part = slice(first, first + step)
        scores = np.square(residuals @ z[:, part]) * weight[part]
        if members is None:
            own_squares[:, 0] += np.square(z[:, part]) @ weight[part]
            totals[:, 0] += scores.sum(axis=1)
            np.maximum(largest[:, 0], scores.max(axis=1), out=largest[:, 0])
            continue
        own = is_member[part].tocsc()
        own_squares += (np.square(z[:, part]) * weight[part]) @ own
        totals += scores @ own
        for k in np.flatnonzero(np.diff(own.indptr)):
            held = own.indices[own.indptr[k] : own.indptr[k + 1]]
            np.maximum(largest[:, k], scores[:, held].max(axis=1), out=largest[:, k])
    return totals - np.square(residuals) @ own_squares, largest


def _combined(diffuse: Floats, single: Floats) -> InformationTest:
    """The first of each is the observed one. The weighted lesser p-value is held against its own
    permutations, so the two tests' overlap costs nothing."""
    first, second = (
        np.searchsorted(np.sort(-own), -own, side="right") / len(own) for own in (diffuse, single)
    )
    best = np.minimum(first / (1 - _SPARSE_SHARE), second / _SPARSE_SHARE)
    return InformationTest(
        float(np.mean(best <= best[0])), float(first[0]), float(second[0]), len(best) - 1
    )


class _Columns(TableEstimator):
    n_jobs = None

    def __init__(self, categorical: Columns) -> None:
        self.categorical = categorical

    def split(self, X: Table, clinical: Columns) -> tuple[Array, Flags]:
        matrix = self._learn_encoding(X)
        return matrix, self._mask(clinical, "clinical")


def information_test(
    X: Table,
    y: Any,
    clinical: Columns = (),
    random_state: Seed = None,
    *,
    strata: Any = None,
    groups: Any = None,
    categorical: Columns = None,
    n_permutations: int = N_PERMUTATIONS,
) -> InformationTest:
    """Test whether the other columns of ``X`` predict the outcome beyond the ``clinical`` ones.

    This is a global score test of the event's own hazard, by permutation. It is sensitive both to
    many weak genes and to one strong one, and only the order of a gene's values counts.

    Parameters
    ----------
    X, y
        As for any model; ``y`` may have competing events and late entry.
    clinical : list of names or positions
    random_state : int, optional
    strata, groups : array-like of shape (n,), optional
        Labels. Each stratum, and each large group such as a site, has its own baseline hazard.
        Small groups, such as one patient's rows, are permuted whole.
    categorical : list of names or positions
    n_permutations : int
        The least p-value is one over one more than this. A plainly large one takes fewer.
    """
    columns = _Columns(categorical)
    matrix, is_clinical = columns.split(X, clinical)
    if is_clinical.all():
        raise DataError("clinical names every column, which leaves none to test.")
    outcome = Outcome.for_training(y, len(matrix))
    if strata is not None:
        outcome = replace(outcome, strata=_label_codes(strata, "strata", len(matrix)))
    shuffler = Shuffler.of(
        outcome, None if groups is None else _label_codes(groups, "groups", len(matrix))
    )
    n_levels = columns.encoding_.n_levels
    null = NullModel.of(matrix[:, is_clinical], n_levels[is_clinical], outcome, shuffler)
    genes = gene_terms(some_columns(matrix, ~is_clinical), n_levels[~is_clinical])
    z = GeneSpace(normal_scores(genes)).z
    return null.score_test(
        z, native_seed(random_state), whole_number(n_permutations, "n_permutations", 1)
    )


def _label_codes(labels: Any, name: str, n_rows: int) -> Indices:
    codes = pd.factorize(np.ravel(labels))[0]
    if len(codes) != n_rows or codes.min() < 0:
        raise DataError(f"{name} needs a label for each of the {n_rows} rows.")
    return codes
