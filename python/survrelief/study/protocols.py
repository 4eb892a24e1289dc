"""Every protocol by name, and the path that all of them take from cohort to results."""

from importlib.metadata import version

import survrelief
from survrelief.data.cohort import Cohort
from survrelief.errors import DataError
from survrelief.study.added_value import AddedValue
from survrelief.study.config import StudyConfig
from survrelief.study.grid.protocol import HorizonGrid
from survrelief.study.results import StudyResult, plain
from survrelief.study.runner import Progress, StudyProtocol, run_tasks
from survrelief.study.signature.protocol import HybridSignature

PROTOCOLS: dict[str, type[StudyProtocol]] = {
    "added-value": AddedValue,
    "horizon-grid": HorizonGrid,
    "hybrid-signature": HybridSignature,
}


def plan(cohort: Cohort, config: StudyConfig) -> StudyProtocol:
    if config.reference and config.protocol != "added-value":
        raise DataError("--reference adds models to the added-value protocol only.")
    return PROTOCOLS[config.protocol](cohort, config)


def run_protocol(
    protocol: StudyProtocol, cohort: Cohort, config: StudyConfig, progress: Progress | None
) -> StudyResult:
    tables = run_tasks(protocol.tasks(), cohort, config, progress)
    warned = sorted(set(tables.pop("warnings")["message"])) if "warnings" in tables else []
    findings, tables = protocol.summarize(tables)
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas", "scikit-learn")}
    summary = {
        "protocol": config.protocol,
        **findings,
        **cohort.describe(),
        "warnings": warned,
        "settings": config.scientific_settings(),
        "versions": {"survrelief": survrelief.__version__} | libraries,
    }
    return StudyResult(plain(summary), tables | {"excluded": cohort.excluded})
