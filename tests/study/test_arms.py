"""What an arm shows its learner."""

import numpy as np

from helpers import case_tables
from survrelief import Cohort, CoxPH
from survrelief.metrics.horizons import parse_horizons
from survrelief.study.arms import Arm
from survrelief.study.folds import Fold
from survrelief.study.splits import Split


def test_a_known_signature_does_not_tell_who_lacks_it():
    clinical, _ = case_tables(60)
    score = np.where(np.arange(60) % 3, np.random.default_rng(0).standard_normal(60), np.nan)
    cohort = Cohort.from_frames(
        clinical.assign(score=score), time="months", event="dead", known={"k": "score"}
    )
    fold = Fold.of(cohort, Split(1, 1, np.arange(40), np.arange(40, 60), 0), [], 1)
    given = cohort.known["k"].scores(None)
    shown = Arm("hybrid", "known", known="k").features(fold).clinical["known: k"].to_numpy()
    is_missing = np.isnan(given)
    assert (shown[~is_missing] == given[~is_missing]).all()
    assert np.isin(shown[:40], given[:40]).all()
    assert len(np.unique(shown[:40][is_missing[:40]])) > 1
    assert (shown[40:][is_missing[40:]] == np.nanmedian(given[:40])).all()


def test_a_learner_s_inner_folds_have_all_genes_whatever_its_arm_selected():
    clinical, genes = case_tables(90, 12)
    cohort = Cohort.from_frames(clinical, genes, time="months", event="dead")
    horizons = parse_horizons([], None, cohort.outcome.time)
    fold = Fold.of(cohort, Split(1, 1, np.arange(70), np.arange(70, 90), 0), horizons, 1)
    seen = []

    def learner(fold):
        seen.append((len(fold.cohort.expression.names), fold.inner()[0][0].n_genes))
        return CoxPH(1)

    Arm("cox", "two genes", learner, ("genes",), lambda _: np.arange(2)).fit(fold)
    assert seen == [(2, 12)]
