"""The options of the horizon-grid protocol."""

from typing import Annotated, Any, Self

from pydantic import Field, FiniteFloat, PositiveInt, model_validator

from survrelief.base.options import Options, Words
from survrelief.study.options import StudyOptions


class GridOptions(Options):
    """The ``[horizon_grid]`` table."""

    sizes: list[PositiveInt] = Field(default=[30, 50, 100, 150], min_length=1)
    added_genes: list[PositiveInt] | None = None
    neighbors: PositiveInt = 10
    trees: PositiveInt = 200
    min_deaths_leaf: PositiveInt = 3
    inner_folds: int = Field(default=3, ge=2)
    bins: dict[str, Annotated[list[FiniteFloat], Field(min_length=1)]] = Field(default_factory=dict)
    feature_sets: dict[str, Annotated[Words, Field(min_length=1)]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.added_genes is not None and len(self.added_genes) != len(self.sizes):
            raise ValueError("added_genes needs one number for each of sizes")
        ordered: list[Any] = [self.sizes, *self.bins.values()]
        if any(values != sorted(set(values)) for values in ordered):
            raise ValueError("sizes and the edges of bins must increase")
        if self.feature_sets.keys() & {"Clinical_Only", "Clinical_Gene"}:
            raise ValueError("Clinical_Only and Clinical_Gene are built in")
        return self


class HorizonGridOptions(StudyOptions):
    horizon_grid: GridOptions = GridOptions()

    def further_columns(self) -> list[str]:
        return [name for names in self.horizon_grid.feature_sets.values() for name in names]
