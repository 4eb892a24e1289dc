"""The section on who was studied, which every report has."""

from typing import Any

from survrelief.errors import listing
from survrelief.report.blocks import Block, Section, Table
from survrelief.storage.run_folder import StudyResult

_MOST_LEVELS = 12


def cohort_section(result: StudyResult) -> Section:
    summary = result.summary
    values = summary["status_values"]
    n_censored = summary["n_patients"] - summary["n_events"] - summary["n_competing"]
    flow = [
        ["In the files", summary["n_patients"] + summary["n_excluded"]],
        *([f"Left out: {reason}", count] for reason, count in summary["excluded"].items()),
        ["Analysed", summary["n_patients"]],
        [f"\N{EM SPACE}With an event ({listing(values['event'])})", summary["n_events"]],
        [f"\N{EM SPACE}Censored ({listing(values['censored'])})", n_censored],
    ]
    if summary["n_competing"]:
        flow.append(
            [
                f"\N{EM SPACE}With a competing event ({listing(values['competing'])})",
                summary["n_competing"],
            ]
        )
    caption = "Patient flow." + (
        " Those left out are listed in excluded.csv." if summary["n_excluded"] else ""
    )
    blocks: list[Block] = [Table(caption, ["", "Patients"], [[step, f"{n:,}"] for step, n in flow])]
    if summary["clinical"]:
        rows = [
            [c["name"], c["type"], _distribution(c), c["n_missing"]] for c in summary["clinical"]
        ]
        header = ["Variable", "Type", "Median (quartiles), or patients per level", "Missing"]
        blocks.append(Table("Clinical variables.", header, rows, n_text_columns=3))
    plan = Table(
        "How the files were read.",
        ["File", "Piece", "Read as", "Source", "Set by"],
        result.tables["plan"].to_numpy().tolist(),
        n_text_columns=5,
    )
    return Section("Patients", [*blocks, plan, *summary["notes"], *summary["warnings"]])


def _distribution(column: dict[str, Any]) -> str:
    if column["type"] == "nominal":
        levels = [f"{level}: {count:,}" for level, count in column["levels"].items()]
        rest = [f"and {len(levels) - _MOST_LEVELS} more"] if len(levels) > _MOST_LEVELS else []
        return "; ".join(levels[:_MOST_LEVELS] + rest)
    if not column["quartiles"]:
        return ""
    _, lower, median, upper, _ = column["quartiles"]
    return f"{median:.4g} ({lower:.4g} to {upper:.4g})"
