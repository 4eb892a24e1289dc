"""What a saved model needs of one block, and whether new patients' looks like training's."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from survrelief._types import Array
from survrelief.blocks import Block, Depth
from survrelief.errors import DataError
from survrelief.io.checks.twin_profiles import informative_genes
from survrelief.models.gene_space import GeneScaling
from survrelief.prediction.gene_range import GeneRange
from survrelief.saved_state import saved
from survrelief.settings.reading import Scale

FEWEST_TO_STANDARDIZE = 20
_PANEL_GENES = 100


@saved("block_inputs", "gene_range panel scale depth")
@dataclass(frozen=True)
class BlockInputs:
    gene_range: GeneRange
    panel: GeneRange | None
    """Further genes, for a model whose own are too few to show one patient's scale. They are
    looked at if the new file has them."""
    scale: Scale
    depth: Depth | None

    @classmethod
    def of(cls, block: Block, names: set[str]) -> Self:
        used = np.flatnonzero(pd.Index(block.names).isin(names))
        own = block if len(used) == len(block.names) else block.take(used)
        panel = None
        if 0 < len(used) < min(_PANEL_GENES, len(block.names)):
            further = block.take(informative_genes(block.values, _PANEL_GENES))
            panel = GeneRange.of(further.names, further.values)
        return cls(GeneRange.of(own.names, own.values), panel, block.scale, block.depth)

    @property
    def genes(self) -> Array:
        return self.gene_range.genes

    def standardized(self, genes: Array) -> Array:
        """Each gene moved from this cohort's mean and spread to the training cohort's."""
        if len(genes) < FEWEST_TO_STANDARDIZE:
            raise DataError(
                f"--standardize needs at least {FEWEST_TO_STANDARDIZE} patients, not {len(genes)}."
            )
        own = GeneScaling.fit(genes)
        training = self.gene_range.scaling
        z = (genes - own.means) / own.scales
        return (z * np.nan_to_num(training.scales, posinf=0) + training.means).astype(np.float32)

    def scale_problem(self, table: pd.DataFrame) -> str | None:
        problem = self.gene_range.problem(table)
        if self.panel and pd.Index(self.panel.genes).isin(table.columns).all():
            problem = problem or self.panel.problem(table)
        return problem
