"""Every protocol by name, and the path that all of them take from cohort to results."""

from dataclasses import replace
from pathlib import Path

from survrelief import limits
from survrelief.cohort import Cohort
from survrelief.errors import DataError
from survrelief.execution.tasks import (
    Progress,
    StudyProtocol,
    fit_warnings,
    reproducibly,
    run_tasks,
    task_memory,
)
from survrelief.protocols.added_value.protocol import AddedValue
from survrelief.protocols.horizon_grid.protocol import HorizonGrid
from survrelief.protocols.hybrid_signature.protocol import HybridSignature
from survrelief.settings.study import StudyConfig
from survrelief.storage.run_folder import StudyResult, assemble

PROTOCOLS: dict[str, type[StudyProtocol]] = {
    "added-value": AddedValue,
    "horizon-grid": HorizonGrid,
    "hybrid-signature": HybridSignature,
}


def plan(cohort: Cohort, config: StudyConfig) -> StudyProtocol:
    if (config.reference or config.permutations) and config.protocol != "added-value":
        raise DataError("--reference and --permutations belong to the added-value protocol.")
    limits.require_memory(
        task_memory(cohort),
        f"A study of {len(cohort):,} patients and {len(cohort.gene_names):,} genes",
    )
    return PROTOCOLS[config.protocol](cohort, config)


def study_identity(cohort: Cohort, config: StudyConfig) -> list[object]:
    """Everything that results depend on, with the columns that rules and feature sets bring in."""
    others = (
        [name for names in config.horizon_grid.feature_sets.values() for name in names]
        if config.protocol == "horizon-grid"
        else []
    )
    if config.protocol == "hybrid-signature":
        others = [
            condition.column
            for rule in config.hybrid_signature.rules.values()
            for condition in rule
        ]
    return [
        cohort.fingerprint(),
        # Without defaults, so that adding an option changes no run's identity.
        config.scientific_settings(with_defaults=False),
        [cohort.column(name, "the config").to_csv() for name in others],
    ]


def run_protocol(
    protocol: StudyProtocol,
    cohort: Cohort,
    config: StudyConfig,
    progress: Progress | None,
    checkpoints: Path | None,
) -> StudyResult:
    tables = run_tasks(protocol.tasks(), cohort, config, progress, checkpoints)
    warned = set(tables.pop("warnings")["message"]) if "warnings" in tables else set()
    with reproducibly() as caught:
        findings = protocol.summarize(tables)
    summary = findings.summary | {"warnings": sorted(warned.union(fit_warnings(caught)))}
    result = assemble(
        config.protocol, summary, findings.tables, cohort, config.scientific_settings()
    )
    return replace(result, models=findings.models)
