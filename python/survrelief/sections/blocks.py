"""Which kind of molecular data carries the gain?"""

from collections.abc import Iterator
from dataclasses import dataclass

from survrelief.base.records import Inline
from survrelief.metrics.inference import LEVEL
from survrelief.render.blocks import Parts, Table, numbers, p_text
from survrelief.render.sentences import joined
from survrelief.sections.gain_text import gain_cells
from survrelief.sections.run_view import RunView
from survrelief.sections.section import Section
from survrelief.study.final_fit import BlockTest
from survrelief.study.gains import Gain, shows_information
from survrelief.study.study_evidence import StudyEvidence


@dataclass(frozen=True)
class BlockResult:
    """Its gains are at the last horizon."""

    test: Inline[BlockTest]
    alone: Gain
    given_others: Gain


@dataclass(frozen=True)
class Blocks:
    blocks: list[BlockResult]


class BlocksSection(Section[StudyEvidence, Blocks]):
    result_type = Blocks

    def compute(self, evidence: StudyEvidence) -> Blocks:
        blocks = []
        for test in evidence.final.blocks:
            contrasts = evidence.design.blocks[test.name]
            gains = evidence.gain(contrasts.alone), evidence.gain(contrasts.given_others)
            blocks.append(BlockResult(test, *gains))
        return Blocks(blocks)

    def answer(self, result: Blocks, run: RunView) -> Iterator[str]:
        """As in the verdict, a block's gain counts only if the block also carries information."""
        n_blocks = len(result.blocks)
        if n_blocks < 2:
            return
        informative = [
            b for b in result.blocks if shows_information(b.test.p_information * n_blocks)
        ]
        needed = [
            block.test.name
            for block in informative
            if block.given_others.raises_c and block.given_others.p_value * n_blocks < LEVEL
        ]
        opening = f"Allowing for {n_blocks} comparisons, information is shown in"
        if not informative:
            yield f"{opening} no single block."
            return
        yield (
            f"{opening} {joined([block.test.name for block in informative])}. A gain in C on top of"
            f" the other blocks is shown for {joined(needed) if needed else 'none'}."
        )

    def parts(self, result: Blocks, run: RunView) -> Parts:
        blocks = result.blocks
        if len(blocks) < 2:
            return {}
        tests = [block.test for block in blocks]
        columns = {
            "Block": [test.name for test in tests],
            "Features": numbers((test.n_features for test in tests), ","),
            "Patients": numbers((test.n_patients for test in tests), ","),
            "Information p": [p_text(test.p_information) for test in tests],
            "Gain alone (95% interval)": gain_cells(block.alone for block in blocks),
            "Gain given the others (95% interval)": gain_cells(b.given_others for b in blocks),
        }
        caption = (
            f"Each block{run.if_clinical(' beside the clinical variables')}, at"
            f" {run.horizons[-1].label}. Its information is tested in the patients who have it."
            " Gains are over all patients, and those who lack a block count as average in it."
            " Elsewhere in"
            ' this report, "with genes" means with all blocks. Nothing here is adjusted for the'
            " number of blocks."
        )
        return {"Blocks": [Table(caption, columns)]}
