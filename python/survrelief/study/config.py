"""A study's settings, from a TOML file, from options, or from both."""

import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from survrelief.data.options import CohortOptions, Words
from survrelief.errors import DataError

_PATH_KEYS = ("clinical_file", "expression_file", "out")


class StudyConfig(CohortOptions):
    protocol: Literal["added-value"] = "added-value"
    horizons: Words = Field(default_factory=list)
    folds: int = Field(5, ge=2)
    repeats: int = Field(3, ge=1, le=1000)
    seed: int = Field(0, ge=0, lt=2**32)
    jobs: int | None = Field(None, ge=1)
    out: Path | None = None

    def scientific_settings(self) -> dict[str, Any]:
        """The settings that can change a result: not where files are, nor how work is shared."""
        return self.model_dump(mode="json", exclude={*_PATH_KEYS, "jobs"})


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
