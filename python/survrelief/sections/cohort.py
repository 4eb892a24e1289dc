"""The sections on who was studied and how the files were read, which every report has."""

from survrelief.base.errors import listing
from survrelief.render.blocks import Block, Table, numbers
from survrelief.storage.run_folder import Run


def patient_blocks(result: Run) -> list[Block]:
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
    caption = "Patient flow in development." if "cohorts" in summary else "Patient flow."
    listed = " Those left out are listed in excluded.csv." if len(result.tables["excluded"]) else ""
    blocks: list[Block] = [
        Table(caption + listed, {"": flow, "Patients": numbers(flow.values(), ",")})
    ]
    table = result.tables["table_one"]
    names = table["variable"].mask(table["variable"].duplicated(), "")
    caption = (
        "Table 1. A level's percentage is of those who have a value. Events are over all of"
        " follow-up, whose median is the reverse Kaplan-Meier estimate."
    )
    blocks.append(Table(caption, {"Variable": names, "": table["level"], **table.iloc[:, 2:]}, 2))
    noted = []
    if "noted_patients" in result.tables:
        noted = ["The patients whom these notes count are listed in noted_patients.csv."]
    return [*blocks, *summary["notes"], *noted, *summary["warnings"]]


def plan_blocks(result: Run) -> list[Block]:
    if not len(result.tables.get("plan", [])):
        return []
    plan = result.tables["plan"].fillna("").rename(columns=str.capitalize)
    return [Table("How the files were read.", plan.to_dict("list"), n_text_columns=5, is_long=True)]
