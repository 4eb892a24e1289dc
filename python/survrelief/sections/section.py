"""What a section is, and how a list of them makes a run's findings and its report."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from survrelief.base.records import json_keys, table_names
from survrelief.render.blocks import Parts
from survrelief.sections.patients import outcome_methods, patient_blocks, plan_blocks
from survrelief.sections.run_view import RunView
from survrelief.storage.run_folder import Run
from survrelief.study.evidence import Evidence
from survrelief.study.protocol import Findings

Basis = TypeVar("Basis", bound=Evidence)
Result = TypeVar("Result")


class Section(Generic[Basis, Result]):
    """One question: its result, how that is computed, and all that is said of it.

    The result is a frozen dataclass. Its fields become keys of ``summary.json``, and those that
    hold DataFrames become CSV files. Sentences, tables and figures are made from that same type,
    read back from the run, so a saved run gives the report that a new one does.
    """

    result_type: type[Result]
    opens_paragraph = False
    """Whether its Methods sentences do."""

    def compute(self, evidence: Basis) -> Result | None:
        """None if the question does not arise in this run."""
        raise NotImplementedError

    def answer(self, result: Result, run: RunView) -> Iterable[str]:
        """Sentences for the console and the top of the report."""
        return ()

    def parts(self, result: Result, run: RunView) -> Parts:
        """Its paragraphs, tables and figures, under their headings."""
        return {}

    def methods(self, result: Result, run: RunView) -> Iterable[str]:
        """Sentences that say what was done in this run."""
        return ()


@dataclass(frozen=True)
class Report:
    """Some sections, after who was studied. Their order is that of the answer and the Methods."""

    TITLE: str
    members: list[Section[Any, Any]]
    appendix: Callable[[RunView], Parts] | None = None

    @property
    def tables(self) -> tuple[str, ...]:
        """The names of all that it may write."""
        names = (name for section in self.members for name in table_names(section.result_type))
        return ("scores", "predictions", *names)

    def with_results(self, findings: Findings, evidence: Evidence) -> Findings:
        for section in self.members:
            if (result := section.compute(evidence)) is not None:
                findings = findings.with_result(result)
        return findings

    def answer(self, saved: Run) -> list[str]:
        run = RunView(saved)
        sentences: list[str] = []
        for section, result in self._results(run):
            sentences += section.answer(result, run)
        return sentences

    def sections(self, saved: Run) -> Parts:
        run = RunView(saved)
        parts: Parts = {"": [], "Patients": patient_blocks(saved)}
        paragraphs = [list(outcome_methods(run))]
        for section, result in self._results(run):
            for heading, blocks in section.parts(result, run).items():
                parts.setdefault(heading, []).extend(blocks)
            if section.opens_paragraph:
                paragraphs.append([])
            paragraphs[-1] += section.methods(result, run)
        paragraphs[-1].append(run.software_sentence)
        parts["Methods"] = [*map(" ".join, filter(None, paragraphs)), *plan_blocks(saved)]
        return parts | (self.appendix(run) if self.appendix else {})

    def _results(self, run: RunView) -> list[tuple[Section[Any, Any], Any]]:
        """Of the sections that left any key or table in the run."""
        results = []
        for section in self.members:
            kind = section.result_type
            has_keys = not run.saved.summary.keys().isdisjoint(json_keys(kind))
            if has_keys or not run.tables.keys().isdisjoint(table_names(kind)):
                results.append((section, run.read(kind)))
        return results
