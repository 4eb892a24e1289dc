"""Another cohort's genes, found by name and put on a log scale as development's were."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from survrelief.base.errors import DataError, listing
from survrelief.base.types import Array, Floats
from survrelief.prepare.gene_range import GeneRange
from survrelief.readers import scale as scales
from survrelief.readers.blocks import Block, Depth, name_in_file
from survrelief.readers.expression import Matrix
from survrelief.readers.frames import BlockFrame
from survrelief.readers.gene_names import gene_positions
from survrelief.readers.genes import by_gene, chosen_genes
from survrelief.readers.options import Scale
from survrelief.readers.plan import Plan

_MOST_ABSENT_COUNTS = {False: 0.02, True: 0.5}
"""As a share of training's, by whether genes may be absent at all. The totals are scaled up to make
good for them."""
_LARGEST_LOG = 100
_GENOME_WIDE = 1000
_FEWEST_TO_SHOW_ABSENCE = 20


@dataclass(frozen=True)
class FoundGenes:
    """A block's values as they were given, for the patients who have it."""

    matrix: Matrix
    """With one column for every gene of the file."""
    ids: pd.Index
    places: pd.Series
    """The column of each name that was sought and found."""
    prepared: str | None

    @classmethod
    def of(
        cls, block: str, names: pd.Index, counted: Sequence[str], given: BlockFrame, plan: Plan
    ) -> "FoundGenes":
        rows = given.rows[given.rows >= 0]
        in_file = [name_in_file(block, name) for name in names]
        matrix = by_gene(given.matrix, rows.to_numpy(), plan, {*in_file, *counted})
        places = gene_positions(in_file, matrix.genes)
        if plan.options.genes and plan.options.expression_file:
            is_chosen = chosen_genes(given.matrix, matrix.genes, plan.options.genes)
            places[~np.append(is_chosen, False)[places]] = -1
        if matrix.lists_only_changes:
            unchanged = np.pad(matrix.values, ((0, 0), (0, 1)))[:, places]
            matrix = replace(matrix, genes=np.array(in_file, dtype=object), values=unchanged)
            places = np.arange(len(names))
        return cls(matrix, rows.index, pd.Series(places, names)[places >= 0], given.prepared)

    def absent(self, names: Array) -> Array:
        """Those that the file lacks. In a cohort, one that is empty for everyone is absent too."""
        found = self.places
        if len(self.ids) >= _FEWEST_TO_SHOW_ABSENCE:
            found = found[~np.isnan(np.fmax.reduce(self.matrix.values)[found])]
        return names[~pd.Index(names).isin(found.index)]

    def as_given(self, names: Array) -> Array:
        """Patients x those of these genes that were found."""
        return self.matrix.values[:, self.places[self.places.index.isin(names)]]

    def on_log_scale(self, scale: Scale, totals: Floats | None, used: Array) -> pd.DataFrame:
        """Only the ``used`` genes are refused for a value that the scale rules out."""
        is_used = np.zeros(len(self.matrix.genes), dtype=bool)
        is_used[self.places[self.places.index.isin(used)]] = True
        scales.refuse_impossible(self.matrix.of_genes(is_used), scale)
        values = scales.unlogged_in_place(np.take(self.matrix.values, self.places, axis=1), scale)
        if scale != "log":
            scales.to_logs_in_place(values, totals)
        values[np.isinf(values)] = np.nan
        return pd.DataFrame(values, self.ids, self.places.index, copy=False)

    def totals(
        self, scale: Scale, depth: Depth | None, may_lack_genes: bool, is_standardized: bool
    ) -> Floats | None:
        """Each patient's counts over the genes that training counted, whatever else the file holds.
        A cohort that is standardised needs only a total that follows its own depth."""
        if scale not in scales.WITH_DEPTH:
            return None
        matrix = self.matrix
        counts = scales.unlogged_in_place(matrix.values.copy(), scale)
        if depth is None:
            return scales.totals(counts)
        if len(depth.genes):
            places = gene_positions(depth.genes.tolist(), matrix.genes)
            absent_share = depth.shares[places < 0].sum()
            if absent_share <= _MOST_ABSENT_COUNTS[may_lack_genes or is_standardized]:
                return scales.totals(counts[:, places[places >= 0]]) / (1 - absent_share)
            held = f"lacks {listing(depth.genes[places < 0])}"
        else:
            ratio = len(matrix.genes) / depth.n_genes
            if abs(ratio - 1) <= 0.05 or (is_standardized and ratio > 0.5):
                return scales.totals(counts)
            held = f"has {len(matrix.genes):,}"
        if is_standardized and self.is_genome_wide:
            return scales.totals(counts)
        raise DataError(
            "Counts are divided by each patient's total, which needs all genes that training had"
            f" ({depth.n_genes:,}), but {matrix.name} {held}. Give those, or give the model's genes"
            " as log2(counts per million + 1) with --expression-scale log."
        )

    def totals_over(self, names: Array, scale: Scale) -> Floats:
        return scales.totals(scales.unlogged_in_place(self.as_given(names), scale))

    @property
    def is_genome_wide(self) -> bool:
        return len(self.matrix.genes) >= _GENOME_WIDE

    @property
    def seems_logged(self) -> bool:
        """Whether the values are too small, and too seldom whole, for counts."""
        values = self.matrix.values
        if not np.fmax.reduce(values, axis=None, initial=-np.inf) <= _LARGEST_LOG:
            return False
        filled = values[~np.isnan(values) & (values != 0)]
        return 2 * np.count_nonzero(filled % 1) > filled.size


def over_own_totals(block: Block) -> Array:
    """Some of a model's logs of counts per million, as a cohort with only these genes gives them:
    divided by their own total, and then standardised."""
    counts = np.exp2(block.values) - 1
    scales.to_logs_in_place(counts, scales.totals(counts))
    return GeneRange.of(block.names, block.values).standardized(counts)
