"""Slow twins of the fast algorithms, written straight from the definitions."""

import numpy as np


def pair_credit(time, event, risk):
    """Matrices over (earlier, later): whether the pair is comparable, and its credit."""
    time, event, risk = np.asarray(time), np.asarray(event, dtype=bool), np.asarray(risk)
    outlasts = (time[None] > time[:, None]) | ((time[None] == time[:, None]) & ~event[None])
    return event[:, None] & outlasts, (np.sign(risk[:, None] - risk[None]) + 1) / 2


def censoring_before(time, event, t):
    """G(t-), with events leaving the risk set before censorings of the same time."""
    g = 1.0
    for s in np.unique(time[~event & (time < t)]):
        n_censored = np.sum((time == s) & ~event)
        g *= 1 - n_censored / (np.sum(time > s) + n_censored)
    return g


def concordance(time, event, risk, uno=False, case_weight=None):
    comparable, credit = pair_credit(time, event, risk)
    weight = comparable * (1.0 if case_weight is None else np.outer(case_weight, case_weight))
    if uno:
        weight = weight / np.array([[censoring_before(time, event, t) ** 2] for t in time])
    return np.sum(weight * credit) / np.sum(weight)


def influence(time, event, risk, uno=False):
    """The derivative in each case weight, by a complex step."""
    steps = 1 + 1e-20j * np.eye(len(time))
    return np.array([concordance(time, event, risk, uno, w).imag / 1e-20 for w in steps])


def log_rank(time, event, weight, left):
    """The chi-square statistic, or None where its variance is zero."""
    score = variance = 0.0
    for t in np.unique(time[event]):
        at_risk, dying = weight * (time >= t), weight * (time == t) * event
        y, d, share = at_risk.sum(), dying.sum(), at_risk[left].sum() / at_risk.sum()
        score += dying[left].sum() - d * share
        if y > 1:
            variance += share * (1 - share) * d * (y - d) / (y - 1)
    return score**2 / variance if variance > 1e-12 else None


def best_log_rank(x, time, event, weight, min_rows=1, min_deaths=0):
    """The largest statistic over every column, cut and side for missing values."""
    statistics = []
    for column in x.T:
        for cut in np.unique(column[~np.isnan(column)]):
            for left in (column <= cut, (column <= cut) | np.isnan(column)):
                if all(s.sum() >= min_rows and event[s].sum() >= min_deaths for s in (left, ~left)):
                    statistics.append(log_rank(time, event, weight, left))
    return max((s for s in statistics if s is not None), default=None)


def leaf_curves(time, event, weight, grid):
    """The Kaplan-Meier and Nelson-Aalen estimates on a grid."""
    survival, hazard = np.ones(len(grid)), np.zeros(len(grid))
    for t in np.unique(time[event & (weight > 0)]):
        step = weight[(time == t) & event].sum() / weight[time >= t].sum()
        survival[grid >= t] *= 1 - step
        hazard[grid >= t] += step
    return survival, hazard


def cox_log_likelihood(time, event, predictor, efron):
    total = 0.0
    for t in np.unique(time[event]):
        dying, risk = (time == t) & event, np.exp(predictor)
        d = dying.sum()
        for k in range(d):
            total -= np.log(risk[time >= t].sum() - efron * k / d * risk[dying].sum())
        total += predictor[dying].sum()
    return total


def relief_differences(x, is_nominal):
    """Rows x rows x columns, with Weka's rules for missing values."""
    differences = np.zeros((len(x), *x.shape))
    for j, column in enumerate(x.T):
        levels, gap = np.unique(column[~np.isnan(column)]), np.isnan(column)
        if len(levels) < 2:
            continue
        if is_nominal[j]:
            d = np.where(gap[:, None] | gap, 1 - 1 / len(levels), column[:, None] != column)
        else:
            v = (column - levels[0]) / (levels[-1] - levels[0])
            far = np.where(gap, 1.0, np.maximum(v, 1 - v))
            d = np.where(gap[:, None], far, np.where(gap, far[:, None], np.abs(v[:, None] - v)))
        differences[:, :, j] = d
    return differences


def nearest(differences, row, candidates, k):
    distance = differences[row].sum(axis=1).round(9)
    return sorted((c for c in candidates if c != row), key=lambda c: (distance[c], c))[:k]


def relieff(x, labels, k, is_nominal, targets=None):
    differences = relief_differences(x, is_nominal)
    targets = range(len(x)) if targets is None else targets
    weights = np.zeros(x.shape[1])
    for row in targets:
        for label in np.unique(labels):
            found = nearest(differences, row, np.flatnonzero(labels == label), k)
            share = np.mean(labels == label) / (1 - np.mean(labels == labels[row]))
            if found:
                weights += (-1 if label == labels[row] else share) * differences[row, found].mean(
                    axis=0
                )
    return weights / len(targets)


def regression_relieff(x, response, k, is_nominal):
    differences = relief_differences(x, is_nominal)
    pairs = [(i, j) for i in range(len(x)) for j in nearest(differences, i, range(len(x)), k)]
    gap = np.array([abs(response[i] - response[j]) for i, j in pairs]) / np.ptp(response)
    column_gaps = np.array([differences[i, j] for i, j in pairs])
    return gap @ column_gaps / gap.sum() - (1 - gap) @ column_gaps / (1 - gap).sum()


def irelief(x, labels, is_nominal, sigma=2.0, n_iter=10, outlier_term=False):
    """Exactly ``n_iter`` steps. A missing level is each level in proportion to its share."""
    differences = np.zeros((len(x), *x.shape))
    for j, column in enumerate(x.T):
        known = column[~np.isnan(column)]
        if is_nominal[j]:
            shares = (known[:, None] == np.unique(known)).mean(axis=0)
            v = np.where(np.isnan(column)[:, None], shares, column[:, None] == np.unique(known))
            differences[:, :, j] = np.abs(v[:, None] - v).sum(axis=2) / 2
        else:
            v = np.nan_to_num(column, nan=known.mean()) / np.ptp(known)
            differences[:, :, j] = np.abs(v[:, None] - v)
    weights = np.full(x.shape[1], x.shape[1] ** -0.5)
    for _ in range(n_iter):
        margin = np.zeros(x.shape[1])
        for i, row in enumerate(differences):
            kernel = np.exp(-row @ weights / sigma) * (np.arange(len(x)) != i)
            hits, misses = kernel * (labels == labels[i]), kernel * (labels != labels[i])
            trust = hits.sum() / kernel.sum() if outlier_term else 1
            margin += trust * (misses / misses.sum() - hits / hits.sum()) @ row
        weights = margin.clip(0) / np.linalg.norm(margin.clip(0))
    return weights


def surf(x, response, tolerance, is_nominal, has_own_radius, star):
    differences = relief_differences(x, is_nominal)
    distances = differences.sum(axis=2)
    is_other = ~np.eye(len(x), dtype=bool)
    weights = np.zeros(x.shape[1])
    for i, row in enumerate(distances):
        near = far = distances[is_other].mean()
        if has_own_radius:
            near, far = row[is_other[i]].mean() + np.array([-0.5, 0.5]) * row[is_other[i]].std()
        is_hit = np.abs(response - response[i]) < tolerance
        far_scores = 1 - differences[i] if has_own_radius else -differences[i]
        for is_in, scores in ((row < near, differences[i]), (star & (row > far), far_scores)):
            for sign, kind in ((-1, is_hit), (1, ~is_hit)):
                if (rows := is_in & kind & is_other[i]).any():
                    weights += sign * scores[rows].mean(axis=0)
    return weights / len(x) * differences.any(axis=(0, 1))
