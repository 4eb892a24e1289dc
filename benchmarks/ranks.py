"""The default learner's held-out C on every real cohort, with genes as z-scores and as ranks.

Usage: python benchmarks/ranks.py
"""

from accuracy import cross_validated, default_risk
from real_cohorts import OPTIONS, real_cohort
from survrelief.study.folds import Fold


def both_ways(cohort, split):
    yield "z-scores", default_risk(cohort, cohort.X, split)
    yield "ranks", default_risk(cohort, Fold.of(cohort, split, [], 1).ranked().cohort.X, split)


if __name__ == "__main__":
    table = cross_validated({name: real_cohort(name) for name in OPTIONS}, both_ways, 3)
    table.loc["mean"] = table.mean()
    print(table.round(4).to_string())
