"""The nested loop's fits. Leaving out fold i and then j is the same fit as j and then i."""

import numpy as np
import pandas as pd

from survrelief import _core
from survrelief.base.records import Tables
from survrelief.base.types import Array, Flags, Indices
from survrelief.models.design import expand_levels
from survrelief.models.discriminant import nested_lda
from survrelief.models.encoding import beside_genes, encode_levels
from survrelief.papers.hybrid_signature.classifiers import (
    correlation_scores,
    outcome_correlations,
)
from survrelief.papers.hybrid_signature.options import SignatureOptions
from survrelief.prepare.cohort import Cohort
from survrelief.selection.irelief import IRelief

NO_FOLD = -1


def largest(values: Array, n: int) -> Indices:
    """The places of the n largest values, largest first; ties go to the earlier."""
    n = min(n, len(values))
    candidates = np.flatnonzero(values >= np.partition(values, -n)[-n])
    return candidates[np.argsort(-values[candidates], kind="stable")[:n]]


def fit_without(
    cohort: Cohort,
    n_threads: int,
    options: SignatureOptions,
    rows: Indices,
    labels: Flags,
    fold: Indices,
    left_out: list[tuple[int, int]],
) -> Tables:
    """Fit everything once per pair of folds left out, and score the patients of those folds.

    ``held_out`` gets a row per scored patient, with the ``other`` fold that was left out beside
    their own (NO_FOLD in the outer loop). ``rankings`` gets the outer and the all-patient rankings.
    """
    clinical, n_levels = encode_levels(cohort.clinical.iloc[rows])
    indicators, source, level = expand_levels(clinical, n_levels, 0)
    genes = cohort.expression.values[rows]
    x = beside_genes(indicators, genes)
    feature = np.append(source, len(n_levels) + np.arange(genes.shape[1]))
    is_indicator = np.append(level >= 0, np.zeros(genes.shape[1], dtype=bool))
    first_column = np.searchsorted(feature, np.arange(feature[-1] + 2))
    names = np.append(cohort.clinical.columns.to_numpy(dtype=object), cohort.expression.names)

    is_training = np.array([~np.isin(fold, pair) for pair in left_out])
    native = IRelief(sigma=options.sigma, outlier_term=options.outlier_term).native_options(
        len(rows)
    )
    weights, n_iter, converged = _core.irelief(
        x, feature, is_indicator, labels, is_training, native, n_threads
    )
    correlations = np.abs(outcome_correlations(genes, labels, is_training))

    scored: dict[str, list[Array]] = {}
    rankings = []
    for fit, (pair, training) in enumerate(zip(left_out, is_training, strict=True)):
        best = largest(weights[fit], options.max_length)
        if pair[1] == NO_FOLD:
            ranked = {
                "rank": np.arange(1, len(best) + 1),
                "feature": names[best],
                "weight": weights[fit, best],
            }
            rankings.append(pd.DataFrame({"fold": pair[0]} | ranked))
        if training.all():
            continue
        columns = [np.arange(first_column[j], first_column[j + 1]) for j in best]
        by_length = nested_lda(x[:, np.concatenate(columns)], labels, training)[
            :, np.cumsum([len(c) for c in columns]) - 1
        ]
        scores = {"patient": np.flatnonzero(~training), "other": sum(pair) - fold[~training]}
        scores |= {f"length_{k}": column for k, column in enumerate(by_length.T, 1)}
        if len(n_levels):
            scores["clinical"] = nested_lda(indicators, labels, training)[:, -1]
        if genes.shape[1]:
            chosen = largest(correlations[fit], options.correlation_genes)
            scores["correlation"] = correlation_scores(genes[:, chosen], labels, training)
        for name, values in scores.items():
            scored.setdefault(name, []).append(values)
    tables = {"fits": pd.DataFrame({"n_iter": n_iter, "converged": converged})}
    if scored:
        tables["held_out"] = pd.DataFrame(
            {name: np.concatenate(parts) for name, parts in scored.items()}
        )
    if rankings:
        tables["rankings"] = pd.concat(rankings, ignore_index=True)
    return tables
