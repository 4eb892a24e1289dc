"""How were the models fitted and compared?"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from survrelief.base.errors import listing
from survrelief.sections.run_view import RunView
from survrelief.sections.section import Section
from survrelief.study.splits import Split
from survrelief.study.study_evidence import StudyEvidence


@dataclass(frozen=True)
class Folds:
    n_folds: int
    n_repeats: int

    @classmethod
    def of(cls, splits: list[Split]) -> Self:
        return cls(splits[-1].fold, splits[-1].repeat)

    def phrase(self, run: RunView) -> str:
        n_groups = run.cohort.n_groups
        if run.is_merged:
            kind = "that each leave out one cohort"
        elif not n_groups:
            kind = "stratified by outcome"
        elif n_groups == run.cohort.n_patients:
            kind = "that keep each patient's rows together"
        else:
            kind = f"that keep each value of {listing([run.settings.by_cohort[0].group])} together"
        repeated = f", repeated {self.n_repeats} times" if self.n_repeats > 1 else ""
        return f"{self.n_folds} folds {kind}{repeated}"


class DesignSection(Section[StudyEvidence, Folds]):
    result_type = Folds

    def compute(self, evidence: StudyEvidence) -> Folds:
        return Folds.of(evidence.splits)

    def methods(self, result: Folds, run: RunView) -> Iterator[str]:
        cut = ", with follow-up cut at each horizon" if run.settings.horizons else ""
        yield f"Models were compared in {result.phrase(run)}{cut}."
        is_ranked = run.has_genes and run.is_merged
        if is_ranked:
            yield (
                "Each development cohort's genes, other than codes such as mutations, were first"
                " ranked within it, with no outcome."
            )
        yield (
            f"{'All other' if is_ranked else 'All'} scaling, imputation, selection and tuning was"
            " learned on the training folds, and each fold was scored alone."
        )
        if run.has_further_rows:
            yield "A patient's further rows with the same outcome were scored, but not trained on."
        if run.is_merged:
            yield (
                "Development cohorts each had their own baseline hazard, and shared one for a"
                " cohort left out."
            )
        if run.has_competing:
            yield "Concordance is cause-specific."
        yield from _learner(run)


def _learner(run: RunView) -> Iterator[str]:
    yield (
        "The default learner, which is survrelief's own, blends a Cox model and a random survival"
        " forest."
    )
    if len(run.horizons) > 1:
        yield (
            "It was fitted up to each horizon, and the fits were joined into one curve per patient"
            " by a Cox model of each interval between horizons."
        )
    if run.has_clinical:
        has_numbers = any(column.type == "numeric" for column in run.cohort.clinical)
        splines = ", numbers as natural splines" if has_numbers else ""
        yield (
            f"The clinical variables enter the Cox model with a light ridge penalty{splines}, and"
            " some are tried at every node of the forest."
        )
    if run.cohort.has_clinical_gaps:
        yield (
            "A missing value has a learned side at each split. In the Cox model it has the mean"
            " effect, and an indicator if three or more training patients lack that variable."
        )
    if run.has_genes:
        yield (
            "Each gene was turned into normal scores of its ranks among the training patients. In"
            " the Cox model the genes share a heavy ridge penalty, chosen by marginal likelihood,"
            " and one that stands out gets a light one. Where a few genes seemed to matter, a"
            " second Cox model with a spike-and-slab prior on the genes was fitted, and joined the"
            " blend if it raised the likelihood of the training patients' held-out risks."
        )
    if len(run.blocks) > 1:
        yield "Each block has its own penalty, and only the first enters the forest."
