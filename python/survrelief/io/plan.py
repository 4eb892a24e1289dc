"""The reading plan: every guess that the reader made, and the option that overrides it."""

from dataclasses import dataclass, field

import pandas as pd

from survrelief.settings.reading import CohortOptions

PLAN_COLUMNS = ["file", "piece", "value", "source", "option"]


@dataclass
class Plan:
    options: CohortOptions
    notes: list[str] = field(default_factory=list)
    """Whatever was changed or left out along the way."""
    _rows: list[tuple[str, ...]] = field(default_factory=list)

    def decide(self, file: str, piece: str, value: object, key: str, source: str = "") -> None:
        """``file`` is the file's role, and ``key`` the setting that overrides this piece."""
        source = source or ("given" if getattr(self.options, key) else "guessed")
        option = "--" + key.removesuffix("_file").replace("_", "-")
        self._rows.append((file, piece, str(value), source, option))

    def adopt(self, other: "Plan", file: str, options: dict[str, str]) -> None:
        """Another file's pieces, of which only those with one of the ``options`` can be set."""
        self._rows += [
            (file, *row[1:4], options.get(row[4], "")) for row in other.table().to_numpy().tolist()
        ]

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(list(dict.fromkeys(self._rows)), columns=PLAN_COLUMNS, dtype=object)
