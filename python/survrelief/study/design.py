"""Which arms a study fits, and which pairs of them it compares."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from survrelief.prepare.cohort import Cohort
from survrelief.study.arms import CLINICAL, COMBINED, Arm
from survrelief.study.contrasts import Contrast
from survrelief.study.learners import HYBRID, LEARNERS, default_learner
from survrelief.study.reference_models import ReferenceModel, scikit_survival


@dataclass(frozen=True)
class Design:
    arms: list[Arm]
    main: Contrast
    blocks: dict[str, dict[str, Contrast]]
    known: dict[str, dict[str, Contrast]]
    """For each block or published signature, its contrasts under their names in the summary."""

    @classmethod
    def of(cls, cohort: Cohort, references: list[str]) -> Self:
        arms = [arm for name, learner in LEARNERS.items() for arm in learner.arms(name, cohort)]
        own = {arm.feature_set: arm for arm in arms if arm.model == HYBRID}
        main = Contrast(own.get(CLINICAL), own.get(COMBINED) or own[CLINICAL], True)
        for name in references:
            cohort.outcome.require_plain("--reference")
            scikit_survival("ensemble")
            make = partial(ReferenceModel.for_fold, name)
            arms.append(
                Arm(f"scikit-survival {name}", main.arm.feature_set, make, tuple(cohort.blocks))
            )

        def with_blocks(names: tuple[str, ...]) -> Arm:
            if names == main.arm.blocks:
                return main.arm
            label = "+".join([CLINICAL, *names]) + (" only" if len(names) == 1 else "")
            return Arm(HYBRID, label, default_learner, names, is_last_horizon_only=True)

        blocks = {}
        for name in cohort.blocks:
            others = tuple(other for other in cohort.blocks if other != name)
            blocks[name] = {
                "alone": replace(main, arm=with_blocks((name,))),
                "given_others": replace(main, baseline=with_blocks(others)) if others else main,
            }
        known = {}
        for name in cohort.known:
            alone = Arm(
                HYBRID,
                f"{CLINICAL}+known:{name}",
                default_learner,
                is_last_horizon_only=True,
                known=name,
            )
            known[name] = {"over_clinical": Contrast(main.baseline, alone)}
            if cohort.blocks:
                both = replace(
                    alone, feature_set=f"{alone.feature_set}+genes", blocks=main.arm.blocks
                )
                known[name]["genes_over_it"] = Contrast(alone, both, True)
        contrasts = [own for group in (*blocks.values(), *known.values()) for own in group.values()]
        further = [arm for own in contrasts for arm in (own.baseline, own.arm) if arm]
        return cls(list(dict.fromkeys([*arms, *further])), main, blocks, known)
