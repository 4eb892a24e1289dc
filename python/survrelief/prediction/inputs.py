"""What a saved model needs of new patients, and whether theirs looks like what it was trained
on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from survrelief._types import Array
from survrelief.blocks import GENES
from survrelief.cohort import Cohort
from survrelief.errors import DataError, Problems, listing
from survrelief.io.cells import canonical
from survrelief.io.checks.number_range import NumberRange
from survrelief.io.missing import remembered_codes
from survrelief.prediction.block_inputs import FEWEST_TO_STANDARDIZE, BlockInputs
from survrelief.saved_state import saved
from survrelief.settings.reading import is_waived

_MOST_MARKED_GENES = 5


def in_training_s_spelling(cells: pd.Series, levels: list[str]) -> pd.Series:
    """A value that is none of the levels in any spelling stays as it is."""
    if cells.dropna().isin(levels).all():
        return cells
    label_of = {canonical(level): level for level in levels}
    return cells.astype(object).map(
        lambda cell: cell if cell in levels else label_of.get(canonical(str(cell)), cell),
        na_action="ignore",
    )


@saved("inputs", "clinical levels numbers blocks missing_values is_ranked_by_cohort")
@dataclass(frozen=True)
class Inputs:
    clinical: list[str]
    levels: dict[str, list[str]]
    """Of the nominal clinical columns."""
    numbers: dict[str, NumberRange]
    blocks: dict[str, BlockInputs]
    """The first is that of the genes, which may have none."""
    missing_values: list[str]
    is_ranked_by_cohort: bool = False
    """Whether training's genes were normal scores within each of several cohorts."""

    @classmethod
    def of(cls, cohort: Cohort, names: set[str]) -> Self:
        clinical = cohort.clinical.loc[:, cohort.clinical.columns.isin(names)]
        used = {
            name: block
            for name, block in cohort.blocks.items()
            if not names.isdisjoint(block.names)
        }
        blocks = {
            name: BlockInputs.of(block, names)
            for name, block in ({GENES: cohort.expression} | used).items()
        }
        levels = {
            name: list(column.cat.categories)
            for name, column in clinical.select_dtypes("category").items()
        }
        numbers = {
            name: NumberRange.of(column)
            for name, column in clinical.select_dtypes("number").items()
        }
        gene_range = blocks[GENES].gene_range
        ranges = dict.fromkeys(levels, (np.inf, -np.inf))
        ranges |= {name: (known.low, known.high) for name, known in numbers.items()}
        if len(gene_range.genes):
            ranges[GENES] = (np.fmin.reduce(gene_range.low), np.fmax.reduce(gene_range.high))
        codes = remembered_codes(cohort.origin.settings.get("missing_values", []), ranges)
        return cls(list(clinical.columns), levels, numbers, blocks, codes, cohort.is_merged)

    @cached_property
    def genes(self) -> Array:
        """Every block's features."""
        return np.concatenate([block.genes for block in self.blocks.values()])

    def select(
        self, table: Any, waive: Sequence[str] = (), file: str = "the table"
    ) -> pd.DataFrame:
        """The needed columns of a DataFrame, checked, in the model's order and types."""
        if not isinstance(table, pd.DataFrame):
            raise DataError("A study's model matches columns by name, so it takes a DataFrame.")
        if absent := pd.Index([*self.clinical, *self.genes]).difference(table.columns).tolist():
            raise DataError(f"The model needs {listing(absent, 20)}, which {file} does not have.")
        clinical = table[self.clinical].astype(dict.fromkeys(self.numbers, float))
        for name, levels in self.levels.items():
            clinical[name] = in_training_s_spelling(clinical[name], levels)
        genes = table[self.genes].astype(np.float32)
        self._refuse_unusable(genes)
        problems = Problems()
        self.note_mismatches(table, waive, file, problems)
        problems.raise_all()
        return pd.concat([clinical, genes], axis="columns")

    def note_mismatches(
        self,
        table: pd.DataFrame,
        waive: Sequence[str],
        file: str,
        problems: Problems,
        with_given_scale: Collection[str] = (),
    ) -> None:
        """Of units and scales, in whichever columns and blocks the table has."""
        for name, known in self.numbers.items():
            if name in table and not is_waived(waive, "units", name):
                with problems.noted():
                    _check_unit(f"Column {name!r} of {file}", table[name].astype(float), known)
        for name, block in self.blocks.items():
            if (
                not is_waived(waive, "scale", name)
                and pd.Index(block.genes).isin(table.columns).all()
            ):
                with problems.noted():
                    self._refuse_unusable(table[block.genes].astype(np.float32), may_be_empty=True)
                    _check_scale(
                        name, block.scale_problem(table), len(table), name in with_given_scale
                    )

    def marks(self, table: pd.DataFrame) -> list[str]:
        """For each patient, the columns whose values training hardly saw, or never."""
        marked = pd.DataFrame(index=table.index)
        for name, known in self.numbers.items():
            marked[name] = known.is_unusual(table[name].to_numpy(float))
        is_outside = np.hstack(
            [
                block.gene_range.is_outside(table[block.genes].to_numpy(np.float32))
                for block in self.blocks.values()
            ]
        )
        marks = []
        for is_unusual, outside in zip(marked.to_numpy(dtype=bool), is_outside, strict=True):
            genes = self.genes[outside].tolist()
            if len(genes) > _MOST_MARKED_GENES:
                genes = [f"{len(genes):,} genes"]
            marks.append("; ".join([*marked.columns[is_unusual], *genes]))
        return marks

    def _refuse_unusable(self, genes: pd.DataFrame, may_be_empty: bool = False) -> None:
        values = genes.to_numpy()
        if np.isinf(values).any():
            row, column = np.argwhere(np.isinf(values))[0]
            raise DataError(
                f"Gene {genes.columns[column]!r} is {values[row, column]} for patient"
                f" {str(genes.index[row])!r}. If that is log(0), use log(x + 1), or leave it empty."
            )
        if may_be_empty:
            return
        varies = np.isfinite(
            np.concatenate([block.gene_range.scaling.scales for block in self.blocks.values()])
        )
        if varies.any() and np.isnan(values[:, varies]).all():
            raise DataError(
                f"Every gene that the model needs is empty, such as {listing(self.genes, 3)}."
            )


def _check_scale(block: str, problem: str | None, n_patients: int, is_scale_given: bool) -> None:
    if not problem:
        return
    subject, option, waiver = "These genes are", "--expression-scale ", "scale"
    if block != GENES:
        subject, option, waiver = (
            f"The block {block!r} is",
            f"--block-scale {block}=",
            f"scale:{block}",
        )
    remedies = ["Prepare them as the training data were."]
    if not is_scale_given:
        remedies.append(
            "If they are logs, unlogged values or raw counts and training's were not, say which"
            f" with {option}counts, linear or log."
        )
    remedies.append(
        "For another platform or normalisation, add --standardize, which gives each gene its"
        " training mean and spread."
        if n_patients >= FEWEST_TO_STANDARDIZE
        else "Another platform or normalisation can be standardised only in a batch of"
        f" {FEWEST_TO_STANDARDIZE} patients or more."
    )
    raise DataError(
        f"{subject} on a different scale from the model's. {problem} {' '.join(remedies)} If they"
        f" are right as they are, add --waive {waiver}."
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
        f" {known.high:.4g}. Convert it to the training data's unit and coding, with --multiply"
        f" '{column.name}:FACTOR' or --recode; or name a code for unknown with --missing-values"
        f" '{column.name}:CODE'. If it is right as it is, add --waive 'units:{column.name}'."
    )
