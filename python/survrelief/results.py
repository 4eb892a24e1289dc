"""A study's results as a user meets them: in a script, a notebook or a run folder."""

from typing import Any

from matplotlib.figure import Figure

from survrelief.catalog import PROTOCOLS
from survrelief.errors import DataError
from survrelief.report import validation
from survrelief.report.page import figures_of, notebook_view
from survrelief.storage.run_folder import Run


class StudyResult(Run):
    """Has ``summary``, ``tables`` and ``models``. A notebook shows its answer and main tables."""

    def figures(self) -> dict[str, Figure]:
        """The report's figures, newly drawn, by the names of their files."""
        return figures_of(self, self._layout())

    def figure(self, name: str) -> Figure:
        """One of `figures`."""
        return figures_of(self, self._layout(), name)[name]

    @property
    def _is_format_1(self) -> bool:
        """Such a run lacks much of what today's report is drawn from."""
        return bool(self.summary["versions"]["survrelief"] == "0.1.0")

    def _layout(self) -> Any:
        if self._is_format_1:
            raise DataError("Release 0.1.0 made this run. Its figures are in its folder, as SVG.")
        protocol = self.summary["protocol"]
        return validation if protocol == "validation" else PROTOCOLS[protocol].loaded().report

    def __repr__(self) -> str:
        parts = [f"tables: {', '.join(self.tables)}", f"models: {', '.join(self.models) or 'none'}"]
        return "\n  ".join([f"StudyResult: {self.summary['answer'][0]}", *parts])

    def _repr_html_(self) -> str:
        return notebook_view(self, None if self._is_format_1 else self._layout())
