"""The written model as tables that need no software: its terms, and what training's file went
through before them."""

import json

import numpy as np
import pandas as pd

from survrelief.models.cox.formula import FormulaCox
from survrelief.prediction.model import StudyModel
from survrelief.prepare.schema import Schema
from survrelief.readers.blocks import GENES, name_in_file
from survrelief.readers.missing import MissingCodes

TABLES = ("formula", "counted_genes")


def written_tables(model: StudyModel) -> dict[str, pd.DataFrame]:
    assert isinstance(model.estimator, FormulaCox)
    formula = model.estimator.written([horizon.evaluation_time for horizon in model.horizons])
    conversions = _conversions(model.inputs).reindex(formula["column"]).reset_index(drop=True)
    tables = {"formula": pd.concat([formula, conversions], axis="columns")}
    if counted := model.inputs.blocks[GENES].counted:
        tables["counted_genes"] = pd.DataFrame({"gene": counted})
    return tables


def _conversions(schema: Schema) -> pd.DataFrame:
    """A row for each of the model's inputs."""
    codes = MissingCodes(schema.missing_values)
    rows = {}
    for name in schema.columns:
        edit = schema.edits.get(name)
        source = edit.source if edit else name
        rows[name] = {
            "source": source,
            "recode": json.dumps(edit.recode, ensure_ascii=False) if edit and edit.recode else None,
            "missing": _listed(codes.for_column(name) | codes.for_column(source)),
            "factor": edit.factor if edit else None,
        }
    block = schema.blocks[GENES]
    for name, is_code in zip(block.genes, block.gene_range.is_code, strict=True):
        is_ranked = block.is_ranked_by_cohort and not is_code
        rows[name] = {
            "source": name_in_file(GENES, name),
            "missing": _listed(codes.for_column(GENES)),
            "conversion": block.scale + (", ranked" if is_ranked else ""),
        }
    columns = ["source", "recode", "missing", "factor", "conversion"]
    table = pd.DataFrame(list(rows.values()), list(rows), columns, dtype=object)
    return table.where(table.notna(), np.nan).astype({"factor": float})


def _listed(codes: set[str]) -> str | None:
    return json.dumps(sorted(codes), ensure_ascii=False) if codes else None
