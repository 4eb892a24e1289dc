"""What the models of clinical columns beside blocks of genes have in common."""

from collections.abc import Mapping

import numpy as np

from survrelief.base.errors import DataError, listing
from survrelief.base.threads import thread_count
from survrelief.base.types import Array, Columns, Flags, Indices, Seed, Table
from survrelief.data.outcome import Outcome
from survrelief.models.design import some_columns
from survrelief.models.ensemble.learners import (
    Training,
    for_each_term,
    gene_terms,
)
from survrelief.models.gene_space import BlockTable, GeneSpace
from survrelief.models.hazards import ProportionalHazardsModel


class BlockModel(ProportionalHazardsModel):
    """A model whose columns are ``clinical`` ones and ``blocks`` of genes."""

    clinical: Columns
    blocks: Mapping[str, Columns] | None
    n_estimators: int = 0
    random_state: Seed = None

    def _is_clinical(self) -> Flags:
        is_stratum = np.arange(self.n_features_in_) == self.stratum_column_
        return self._mask(self.clinical, "clinical") | is_stratum

    def _training_set(self, X: Table, matrix: Array, outcome: Outcome) -> Training:
        """Divide the columns into clinical ones and blocks of genes."""
        is_clinical = self._is_clinical()
        n_levels = self.encoding_.n_levels
        block_of_column = self._block_of_column(X, is_clinical)
        if isinstance(X, BlockTable):
            blocks = list(X.blocks.values())
        else:
            gene_levels = n_levels[~is_clinical]
            genes = gene_terms(some_columns(matrix, ~is_clinical), gene_levels)
            block_of_term = for_each_term(block_of_column[~is_clinical], gene_levels)
            blocks = [
                GeneSpace(some_columns(genes, block_of_term == k), thread_count(self.n_jobs))
                for k in np.unique(block_of_term)
            ]
        return Training(
            matrix,
            outcome,
            is_clinical,
            n_levels,
            block_of_column,
            blocks,
            self.n_estimators,
            self.random_state,
            self.n_jobs,
        )

    def _block_of_column(self, X: Table, is_clinical: Flags) -> Indices:
        """Each column's block, numbered from 0 with no gaps, and -1 for a clinical column."""
        block = np.where(is_clinical, -1, 0)
        if isinstance(X, BlockTable):
            widths = [genes.n_genes for genes in X.blocks.values()]
            block[~is_clinical] = np.repeat(np.arange(len(widths)), widths)
            return block
        for k, (name, columns) in enumerate((self.blocks or {}).items(), 1):
            positions = self._positions(columns, f"The block {name!r}")
            if (is_taken := block[positions] != 0).any():
                taken = listing(self._column_names()[positions[is_taken]])
                raise DataError(
                    f"The block {name!r} holds {taken}, which is clinical or in another block."
                )
            block[positions] = k
        block[~is_clinical] = np.unique(block[~is_clinical], return_inverse=True)[1]
        return block
