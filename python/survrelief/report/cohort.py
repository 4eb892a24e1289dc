"""The section on who was studied, which every report has."""

from typing import Any

from survrelief.errors import listing
from survrelief.report.blocks import Block, Table, numbers
from survrelief.storage.run_folder import StudyResult

_MOST_LEVELS = 12


def patient_blocks(result: StudyResult) -> list[Block]:
    summary = result.summary
    flow = {"In the files": summary["n_patients"] + summary["n_excluded"]}
    flow |= {f"Left out: {reason}": count for reason, count in summary["excluded"].items()}
    flow["Analysed"] = summary["n_patients"]
    for step, kind, count in (
        ("With an event", "event", summary["n_events"]),
        ("Censored", "censored", flow["Analysed"] - summary["n_events"] - summary["n_competing"]),
        ("With a competing event", "competing", summary["n_competing"]),
    ):
        if count:
            flow[f"\N{EM SPACE}{step} ({listing(summary['status_values'].get(kind, []))})"] = count
    listed = " Those left out are listed in excluded.csv." if summary["n_excluded"] else ""
    blocks = [Table("Patient flow." + listed, {"": flow, "Patients": numbers(flow.values(), ",")})]
    if clinical := summary["clinical"]:
        columns = {
            "Variable": [column["name"] for column in clinical],
            "Type": [column["type"] for column in clinical],
            "Median (quartiles), or patients per level": list(map(_distribution, clinical)),
            "Missing": [column["n_missing"] for column in clinical],
        }
        blocks.append(Table("Clinical variables.", columns, n_text_columns=3))
    if len(plan := result.tables["plan"].rename(columns=str.capitalize)):
        blocks.append(Table("How the files were read.", plan.to_dict("list"), n_text_columns=5))
    return [*blocks, *summary["notes"], *summary["warnings"]]


def _distribution(column: dict[str, Any]) -> str:
    if column["type"] == "nominal":
        levels = [f"{level}: {count:,}" for level, count in column["levels"].items()]
        rest = [f"and {len(levels) - _MOST_LEVELS} more"] if len(levels) > _MOST_LEVELS else []
        return "; ".join(levels[:_MOST_LEVELS] + rest)
    if not column["quartiles"]:
        return ""
    _, lower, median, upper, _ = column["quartiles"]
    return f"{median:.4g} ({lower:.4g} to {upper:.4g})"
