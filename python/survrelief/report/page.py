"""Writes a report as one HTML file that needs no network, and its figures as SVG."""

import base64
import io
import warnings
from pathlib import Path
from typing import Any

import jinja2
import matplotlib

from survrelief.files import write_if_absent
from survrelief.report import style
from survrelief.report.blocks import Plot, Table
from survrelief.storage.run_folder import StudyResult

_NOT_IN_XML = bytes(set(range(32)) - set(b"\t\n\r"))
"""One of these in a gene's name would make a browser refuse the whole figure."""


def write_report(result: StudyResult, layout: Any, folder: Path) -> None:
    """``layout`` has the report's ``TITLE`` and ``sections``."""
    (folder / "figures").mkdir(exist_ok=True)

    def embed(plot: Plot) -> str:
        svg = io.BytesIO()
        plot.figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
        content = svg.getvalue().translate(None, _NOT_IN_XML)
        write_if_absent(folder / "figures" / f"{plot.name}.svg", content)
        return "data:image/svg+xml;base64," + base64.b64encode(content).decode()

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("survrelief.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests["table"] = lambda block: isinstance(block, Table)
    with matplotlib.rc_context(style.SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser supplies the fonts.
        page = templates.get_template("report.html").render(
            title=layout.TITLE,
            summary=result.summary,
            sections=layout.sections(result),
            embed=embed,
        )
    write_if_absent(folder / "report.html", page.encode())
