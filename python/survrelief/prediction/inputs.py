"""What a saved model needs of new patients, and whether theirs looks like what it was trained
on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from survrelief._types import Array
from survrelief.blocks import GENES, Depth
from survrelief.cohort import Cohort
from survrelief.errors import DataError, listing
from survrelief.io.checks.twin_profiles import informative_genes
from survrelief.io.missing import remembered_codes
from survrelief.models.ensemble.gene_space import GeneScaling
from survrelief.prediction.gene_range import GeneRange
from survrelief.prediction.number_range import NumberRange
from survrelief.saved_state import saved
from survrelief.settings.reading import Scale, is_waived

_FEWEST_TO_STANDARDIZE = 20
_PANEL_GENES = 100
_MOST_MARKED_GENES = 5


@saved("inputs", "clinical levels numbers gene_range panel scale depth missing_values")
@dataclass(frozen=True)
class Inputs:
    clinical: list[str]
    levels: dict[str, list[str]]
    """Of the nominal clinical columns."""
    numbers: dict[str, NumberRange]
    gene_range: GeneRange
    panel: GeneRange | None
    """Further genes, for a model whose own are too few to show one patient's scale. They are
    looked at if the new file has them."""
    scale: Scale
    depth: Depth | None
    missing_values: list[str]

    @classmethod
    def of(cls, cohort: Cohort, names: set[str]) -> Self:
        clinical = cohort.clinical.loc[:, cohort.clinical.columns.isin(names)]
        genes = cohort.expression
        is_used = pd.Index(genes.names).isin(names)
        levels = {
            name: list(column.cat.categories)
            for name, column in clinical.select_dtypes("category").items()
        }
        numbers = {
            name: NumberRange.of(column)
            for name, column in clinical.select_dtypes("number").items()
        }
        gene_range = GeneRange.of(genes.names[is_used], genes.values[:, is_used])
        panel = None
        if 0 < is_used.sum() < min(_PANEL_GENES, len(is_used)):
            chosen = informative_genes(genes.values, _PANEL_GENES)
            panel = GeneRange.of(genes.names[chosen], genes.values[:, chosen])
        ranges = dict.fromkeys(levels, (np.inf, -np.inf))
        ranges |= {name: (known.low, known.high) for name, known in numbers.items()}
        if is_used.any():
            ranges[GENES] = (np.fmin.reduce(gene_range.low), np.fmax.reduce(gene_range.high))
        codes = remembered_codes(cohort.origin.settings.get("missing_values", []), ranges)
        columns = list(clinical.columns)
        return cls(columns, levels, numbers, gene_range, panel, genes.scale, genes.depth, codes)

    @property
    def genes(self) -> Array:
        return self.gene_range.genes

    def select(
        self, table: Any, waive: Sequence[str] = (), file: str = "the table"
    ) -> pd.DataFrame:
        """The needed columns of a DataFrame, checked, in the model's order and types."""
        if not isinstance(table, pd.DataFrame):
            raise DataError("A study's model matches columns by name, so it takes a DataFrame.")
        if absent := pd.Index([*self.clinical, *self.genes]).difference(table.columns).tolist():
            raise DataError(f"The model needs {listing(absent, 20)}, which {file} does not have.")
        clinical = table[self.clinical].astype(dict.fromkeys(self.numbers, float))
        genes = table[self.genes].astype(np.float32)
        for name, known in self.numbers.items():
            if not is_waived(waive, "units", name):
                _check_unit(f"Column {name!r} of {file}", clinical[name], known)
        self._refuse_unusable(genes)
        if not is_waived(waive, "scale"):
            self._check_scale(table)
        return pd.concat([clinical, genes], axis="columns")

    def marks(self, table: pd.DataFrame) -> list[str]:
        """For each patient, the columns whose values training hardly saw, or never."""
        marked = pd.DataFrame(index=table.index)
        for name, known in self.numbers.items():
            marked[name] = known.is_unusual(table[name].to_numpy(float))
        is_outside = self.gene_range.is_outside(table[self.genes].to_numpy(np.float32))
        marks = []
        for is_unusual, outside in zip(marked.to_numpy(dtype=bool), is_outside, strict=True):
            genes = self.genes[outside].tolist()
            if len(genes) > _MOST_MARKED_GENES:
                genes = [f"{len(genes):,} genes"]
            marks.append("; ".join([*marked.columns[is_unusual], *genes]))
        return marks

    def standardized(self, genes: Array) -> Array:
        """Each gene moved from this cohort's mean and spread to the training cohort's."""
        if len(genes) < _FEWEST_TO_STANDARDIZE:
            raise DataError(
                f"--standardize needs at least {_FEWEST_TO_STANDARDIZE} patients, not {len(genes)}."
            )
        own = GeneScaling.fit(genes)
        training = self.gene_range.scaling
        z = (genes - own.means) / own.scales
        return (z * np.nan_to_num(training.scales, posinf=0) + training.means).astype(np.float32)

    def _refuse_unusable(self, genes: pd.DataFrame) -> None:
        values = genes.to_numpy()
        if np.isinf(values).any():
            row, column = np.argwhere(np.isinf(values))[0]
            raise DataError(
                f"Gene {self.genes[column]!r} is {values[row, column]} for patient"
                f" {str(genes.index[row])!r}. If that is log(0), use log(x + 1), or leave it empty."
            )
        varies = np.isfinite(self.gene_range.scaling.scales)
        if varies.any() and np.isnan(values[:, varies]).all():
            raise DataError(
                f"Every gene that the model needs is empty, such as {listing(self.genes, 3)}."
            )

    def _check_scale(self, table: pd.DataFrame) -> None:
        problem = self.gene_range.problem(table)
        if self.panel and pd.Index(self.panel.genes).isin(table.columns).all():
            problem = problem or self.panel.problem(table)
        if problem:
            raise DataError(
                f"These genes are on a different scale from the model's. {problem} Prepare them as"
                " the training data were. If they are logs, unlogged values or raw counts and"
                " training's were not, say which with --expression-scale counts, linear or log."
                " For another platform or normalisation, add --standardize, which gives each gene"
                " its training mean and spread. If they are right as they are, add --waive scale."
            )


def _check_unit(where: str, column: pd.Series, known: NumberRange) -> None:
    values = column.to_numpy()
    is_implausible = known.is_implausible(values)
    if known.is_other_unit(values):
        found = (
            f"has a median of {column.median():.4g}, from {column.min():.4g} to {column.max():.4g}"
        )
    elif is_implausible.any():
        first = is_implausible.argmax()
        found = f"is {values[first]:.7g} for patient {str(column.index[first])!r}"
    else:
        return
    raise DataError(
        f"{where} {found}. In training its median was {known.median:.4g}, from {known.low:.4g} to"
        f" {known.high:.4g}. Convert it to the training data's unit and coding, or name a code for"
        f" unknown with --missing-values '{column.name}:CODE'. If it is right as it is, add --waive"
        f" 'units:{column.name}'."
    )
