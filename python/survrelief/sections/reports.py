"""The sections of the default study and of a validation, in their order."""

from typing import Any

from survrelief.sections.absolute_risk import AbsoluteRiskSection
from survrelief.sections.blocks import BlocksSection
from survrelief.sections.checklist import checklists
from survrelief.sections.cohorts import CohortsSection
from survrelief.sections.design import DesignSection
from survrelief.sections.discrimination import DiscriminationSection
from survrelief.sections.drivers import DriversSection
from survrelief.sections.formula import FormulaSection
from survrelief.sections.gain import GainSection
from survrelief.sections.gene_sets import GeneSetsSection
from survrelief.sections.hazard_ratios import HazardRatiosSection
from survrelief.sections.information import InformationSection
from survrelief.sections.known import KnownSection
from survrelief.sections.overlap import OverlapSection
from survrelief.sections.section import Report, Section
from survrelief.sections.signature import SignatureSection
from survrelief.sections.subgroups import SubgroupsSection

STUDY = Report(
    "Do the genes improve prognosis?",
    [
        DesignSection(),
        InformationSection(),
        GainSection(),
        CohortsSection(),
        BlocksSection(),
        KnownSection(),
        GeneSetsSection(),
        HazardRatiosSection(),
        SubgroupsSection(),
        AbsoluteRiskSection(),
        SignatureSection(),
        FormulaSection(),
        DriversSection(),
    ],
    checklists,
)
VALIDATION = Report(
    "How does the model do in new patients?",
    [DiscriminationSection(), AbsoluteRiskSection(), OverlapSection()],
)


def register_section(section: Section[Any, Any], in_validation: bool = False) -> None:
    """Add a question to the default study, and perhaps to ``validate``. It replaces one that has a
    result of the same name, as when a notebook's cell is run again."""
    name = section.result_type.__name__
    for report in (STUDY, VALIDATION) if in_validation else (STUDY,):
        others = [member for member in report.members if member.result_type.__name__ != name]
        report.members[:] = [*others, section]
