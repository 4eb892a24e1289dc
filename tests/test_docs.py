"""Runs each page's `sh` and `python` blocks, in order, in an empty folder.

Blocks marked `console` install software, need a cluster or run benchmarks, and are left out.
"""

import re
import shlex
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import typer

import survrelief
from helpers import COMMAND, ROOT
from survrelief.app.cli.main import app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)

USES_DATA = re.compile(r"data/|--data-dir data|brca_metabric/")

# Studies get few folds, to keep the suite short. The glioma example's folds are its cohorts.
SHELL = f"""set -e
python() {{ {shlex.quote(sys.executable)} "$@"; }}
survrelief() {{
  if [[ "$1" = study && "$*" != *glioma* ]]; then set -- "$@" --folds 3 --repeats 1; fi
  {shlex.join(COMMAND)} "$@"
}}
"""


def as_downloaded(data, folder):
    """cBioPortal's METABRIC folder, with the genes that are at hand."""
    shutil.copytree(
        data / "formats" / "cbioportal_brca_metabric", folder, copy_function=shutil.copyfile
    )
    folder.chmod(0o755)
    matrix = pd.read_csv(data / "metabric" / "expression.csv.gz", index_col=0).T.rename(str.upper)
    matrix.insert(0, "Entrez_Gene_Id", range(len(matrix)))
    matrix.to_csv(folder / "data_mrna_illumina_microarray.txt", sep="\t", index_label="Hugo_Symbol")


def pages_with_code():
    for page in PAGES:
        code = "".join(own for _, own in BLOCK.findall(page.read_text()))
        if code:
            marks = [pytest.mark.real_study] if USES_DATA.search(code) else []
            yield pytest.param(page, id=page.name, marks=marks)


@pytest.mark.parametrize("page", list(pages_with_code()))
def test_a_page_s_code_runs(page, tmp_path, request):
    blocks = BLOCK.findall(page.read_text())
    scripts = {
        kind: "\n".join(code for own, code in blocks if own == kind) for kind in ("sh", "python")
    }
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    if USES_DATA.search(scripts["sh"]):
        (tmp_path / "data").symlink_to(request.getfixturevalue("data"))
    if "brca_metabric/" in scripts["sh"]:
        as_downloaded(request.getfixturevalue("data"), tmp_path / "brca_metabric")
    for arguments in (
        ["bash", "-c", SHELL + scripts["sh"]],
        [sys.executable, "-c", scripts["python"]],
    ):
        done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", BLOCK.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_and_option_is_documented():
    """Each must stand whole in code, and not merely inside a longer name or a sentence."""
    manual = "\n".join(page.read_text() for page in PAGES)
    code = " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", manual))
    commands = typer.main.get_command(app).commands
    options = {
        flag for own in commands.values() for p in own.params for flag in p.opts if flag[0] == "-"
    }
    assert len(options) > 40
    assert {*survrelief.__all__, *commands, *options} - set(re.findall(r"[\w-]+", code)) == set()


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "study", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert not re.search(r"\| +(numpy|pandas|sklearn|matplotlib)$", done.stderr, re.MULTILINE)


def test_estimators_and_predict_import_no_matplotlib():
    code = "import sys; from survrelief import predict_cohort; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
