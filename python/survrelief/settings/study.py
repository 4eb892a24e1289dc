"""A study's settings, from a TOML file, from options, or from both."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, PositiveInt, model_validator

from survrelief.errors import DataError
from survrelief.settings.reading import FILE_KEYS, CohortOptions, Options, Words, as_list

_PATH_KEYS = (*FILE_KEYS, "out")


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


class Condition(Options):
    column: str
    comparison: Literal["<", "<=", ">", ">=", "==", "!="]
    value: FiniteFloat | str


class SignatureOptions(Options):
    """The ``[hybrid_signature]`` table."""

    sigma: float = Field(default=2.0, gt=0)
    outlier_term: bool = False
    max_length: int = Field(default=20, ge=1, le=500)
    criterion: Literal["auc", "error"] = "auc"
    sensitivity: float = Field(default=0.9, gt=0, le=1)
    correlation_genes: PositiveInt = 70
    rules: dict[str, Annotated[list[Condition], Field(min_length=1)]] = Field(default_factory=dict)


class StudyConfig(CohortOptions):
    protocol: Literal["added-value", "horizon-grid", "hybrid-signature"] = "added-value"
    horizons: Words = Field(default_factory=list)
    folds: int | None = Field(default=None, ge=2)
    repeats: int = Field(default=3, ge=1, le=1000)
    seed: int = Field(default=0, ge=0, lt=2**32)
    jobs: int | None = Field(default=None, ge=1)
    scheduler: str | None = None
    out: Path | None = None
    permutations: int = Field(default=0, ge=0, le=100_000)
    signature_lengths: Annotated[
        list[Annotated[int, Field(ge=1, le=500)]], BeforeValidator(as_list)
    ] = Field(default=[2, 5, 10, 20, 50], min_length=1)
    reference: Annotated[
        list[Literal["forest", "coxnet", "boosting"]], BeforeValidator(as_list)
    ] = Field(default_factory=list)
    horizon_grid: GridOptions = GridOptions()
    hybrid_signature: SignatureOptions = SignatureOptions()


def load_config(file: Path | None, overrides: dict[str, Any]) -> StudyConfig:
    """Overrides that are not None replace the file's keys. Its paths are relative to itself."""
    values: dict[str, Any] = {}
    if file is not None:
        try:
            written = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise DataError(f"Cannot read {file}: {error}") from None
        values = {key.replace("-", "_"): value for key, value in written.items()}
        values |= {
            key: file.parent / values[key] for key in _PATH_KEYS if isinstance(values.get(key), str)
        }
    return StudyConfig.checked(values | {k: v for k, v in overrides.items() if v is not None})
