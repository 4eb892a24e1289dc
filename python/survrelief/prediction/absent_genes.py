"""Whether a model can do without the genes that new patients' files lack."""

import pandas as pd

from survrelief.base.errors import DataError, listing
from survrelief.base.types import Array
from survrelief.prepare.schema import Schema
from survrelief.readers.blocks import GENES, name_in_file
from survrelief.readers.frames import Frames
from survrelief.readers.options import NewCohortOptions

MOST_IMPUTED = 0.5
"""Of the genes' weight. With more absent, what is left is another model."""


def refuse_absent_genes(schema: Schema, absent: Array, share: float, frames: Frames) -> None:
    """Unless they may be imputed, which is then noted. They carry that ``share`` of the weight."""
    options = frames.plan.options
    assert isinstance(options, NewCohortOptions)
    carried = f"That is {share:.0%} of the weight of its gene score."
    if options.impute_genes and share <= MOST_IMPUTED:
        frames.plan.notes.append(
            f"Absent, and counted as average: {len(absent):,} of the model's"
            f" {len(schema.genes):,} genes. {carried} Risks are drawn towards the clinical ones."
        )
        return
    needs = []
    remedies = []
    for name, block in schema.blocks.items():
        lacking = [name_in_file(name, gene) for gene in pd.Index(absent).intersection(block.genes)]
        if not lacking:
            continue
        if name not in frames.blocks:
            needs.append(f"the block {name!r}")
            remedies.append(f"give --block {name}=FILE")
            continue
        plural = "s" if len(lacking) > 1 else ""
        what = f"gene{plural}" if name == GENES else f"feature{plural} of the block {name!r}"
        file = frames.blocks[name].matrix.name
        needs.append(f"{len(lacking):,} {what} that {file} does not have: {listing(lacking, 20)}")
        if name == GENES and not frames.is_separate and len(lacking) == len(block.genes):
            remedies.append("name the expression file after the clinical one")
        else:
            remedies.append("supply what is absent")
        if name == GENES:
            either = "" if options.gene_map else "--gene-map or "
            remedies.append(f"match other names with {either}--rename")
    if share <= MOST_IMPUTED:
        remedies.append("do without, by --impute-genes")
    else:
        remedies.append(
            f"train on the genes that both cohorts share, since no more than {MOST_IMPUTED:.0%} can"
            " be imputed"
        )
    raise DataError(
        f"The model needs {'; and '.join(needs)}. {carried} Either"
        f" {'; or '.join(dict.fromkeys(remedies))}."
    )
