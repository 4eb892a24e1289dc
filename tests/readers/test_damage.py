"""Damaged and oversized files of each kind, and a fuzz of the layouts that are parsed here."""

import bz2
import contextlib
import json
import lzma
import re
import struct
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook
from test_objects import WRITERS, write_anndata
from test_portals import (
    COUNTS,
    MAF_HEADER,
    PATIENTS,
    gdc_clinical,
    maf_rows,
    series_text,
    star_text,
)
from test_text_forms import CLINICAL, EXPRESSION

from helpers import CASE, ONE_THREAD
from survrelief import DataError, read_cohort

UNDER_CAPS = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30, 2 * 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from survrelief import DataError, read_cohort
for path in sys.argv[1:]:
    try:
        read_cohort(path, time="months", event="dead", clinical="age")
        print(json.dumps("read"))
    except DataError as error:
        print(json.dumps(str(error)))
"""


def refusals_under_caps(paths):
    arguments = [sys.executable, "-c", UNDER_CAPS, *map(str, paths)]
    done = subprocess.run(arguments, capture_output=True, text=True, env=ONE_THREAD, timeout=120)
    assert done.returncode == 0, done.stderr
    return dict(zip(paths, map(json.loads, done.stdout.splitlines()), strict=True))


def damaged_files(folder):
    packed = dict.fromkeys((".csv.zip", ".csv.bz2", ".csv.xz"), pd.DataFrame.to_csv)
    for suffix, write in (WRITERS | packed | {".h5ad": write_anndata}).items():
        write(CLINICAL, folder / f"whole{suffix}")
        content = (folder / f"whole{suffix}").read_bytes()
        cuts = {"empty": b"", "noise": content[:12] + np.random.default_rng(0).bytes(3000)}
        for name, cut in (cuts | {"cut": content[: len(content) * 3 // 4 + 3]}).items():
            (folder / f"{name}{suffix}").write_bytes(cut)
            yield folder / f"{name}{suffix}"


def r_sequence(length):
    """What ``saveRDS(1:length, compress = FALSE)`` writes."""

    def integers(*values):
        return struct.pack(f">{len(values)}i", *values)

    def symbol(name):
        return integers(2, 1, 0x40009, len(name)) + name

    start = b"X\n" + integers(3, 0x40300, 0x30500, 5) + b"UTF-8" + integers(238)
    kind = symbol(b"compact_intseq") + symbol(b"base") + integers(2, 13, 1, 13, 254)
    return start + kind + integers(14, 3) + struct.pack(">3d", length, 1, 1) + integers(254)


def oversized_files(folder):
    rows = b"P1,1,1,1\n" * 2**17
    (folder / "big.csv.bz2").write_bytes(bz2.compress(rows) * 20_000)
    (folder / "big.csv.xz").write_bytes(lzma.compress(rows, preset=0) * 20_000)
    (folder / "big.rds").write_bytes(lzma.compress(rows, preset=0) * 20_000)
    with zipfile.ZipFile(folder / "big.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("big.csv", rows * 40)
    write_anndata(CLINICAL, folder / "big.h5ad")
    with h5py.File(folder / "big.h5ad", "a") as file:
        attributes = dict(file.pop("X").attrs)
        file.create_dataset("X", (10**6, 10**6), "f4", chunks=(9, 9)).attrs.update(attributes)
    WRITERS[".sav"](CLINICAL, folder / "big.sav")
    with (folder / "big.sav").open("r+b") as file:
        file.seek(80)  # The header's number of rows.
        file.write(struct.pack("<i", 10**9))
    (folder / "big.sequence.rds").write_bytes(r_sequence(2 * 10**9))
    book = Workbook()
    book.active["A1"] = book.active["XFD5000"] = "x"
    book.save(folder / "big.xlsx")
    return sorted(folder.glob("big.*"))


def test_damaged_and_oversized_files_are_refused_under_caps(tmp_path):
    oversized = oversized_files(tmp_path)
    refusals = refusals_under_caps([*damaged_files(tmp_path), *oversized])
    assert {path.name: text for path, text in refusals.items() if str(path) not in text} == {}
    causes = ("past the limit", "GB of memory", "stray cells")
    assert [refusals[p] for p in oversized if not any(c in refusals[p] for c in causes)] == []


FEW = PATIENTS[:12]
GENES = EXPRESSION.iloc[:12, :3].set_axis(FEW.index)
STAR = "star/a.star_gene_counts.tsv"
SHEET = "star/gdc_sample_sheet.tsv"
LAYOUTS = {
    "gdc": gdc_clinical().sort_values("cases.submitter_id")[:36].to_csv(sep="\t", index=False),
    "geo": series_text([[f"{k}: {cell}" for cell in FEW[k]] for k in FEW], "ID_REF\n"),
    "spaces": FEW.to_csv(sep=" ", quoting=2, index_label=False) + "Source: a registry\n",
    "maf": MAF_HEADER + "".join(map(maf_rows, range(12))),
    "join": FEW.assign(stage="I").to_csv(),
    "known": "gene,weight,p\nG00,0.5,0.1\nG01,-1,0.2\n",
    "map": "ID\tGene Symbol\tnote\nG00\tTP53\ta\nG01\tESR1 /// ESR2\tb\n",
    "list": "G00\nG01,G02\n",
    STAR: star_text(COUNTS.iloc[0, :5]),
    SHEET: "File Name\tCase ID\tSample ID\tSample Type\n"
    + "".join(
        f"{n}.star_gene_counts.tsv\t{c}\t{c}-01A\tPrimary\n"
        for n, c in zip("ab", FEW.index[:2], strict=True)
    ),
}
JUNK = st.sampled_from(
    [*',;\t\n"#!:= ', "", "NA", "-inf", "'--", ">89", "age", "weight", "gene", "G00", "Case ID"]
)


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=12)
@given(data=st.data())
def test_a_damaged_layout_gives_a_cohort_or_a_clear_error(tmp_path_factory, layout, data):
    folder = tmp_path_factory.getbasetemp() / "layouts"
    (folder / "star").mkdir(parents=True, exist_ok=True)
    clinical, genes, path = folder / "c.csv", folder / "e.csv", folder / layout
    FEW.to_csv(clinical)
    GENES.to_csv(genes)
    for name in (STAR, SHEET):
        (folder / name).write_text(LAYOUTS[name])
    (folder / "star/b.star_gene_counts.tsv").write_text(star_text(COUNTS.iloc[1, :5]))
    pieces = re.split(r"([\t\n, ])", LAYOUTS[layout])
    places = st.integers(0, min(len(pieces) - 1, 30)) | st.integers(0, len(pieces) - 1)
    edits = st.tuples(places, st.sampled_from([0, 1, 1, 5, 999]), JUNK)
    for start, length, junk in data.draw(st.lists(edits, min_size=1, max_size=3)):
        pieces[start : start + length] = [junk]
    path.write_text("".join(pieces))
    options = {
        "maf": {"expression_file": path},
        "join": {"join": path, "clinical": "age,stage"},
        "known": {"known": {"old": str(path)}},
        "map": {"gene_map": path},
        "list": {"genes": f"@{path}"},
        STAR: {"expression_file": path.parent},
        SHEET: {"expression_file": path.parent},
    }.get(layout, {"clinical_file": path, "expression_file": None})
    with contextlib.suppress(DataError):
        cohort = read_cohort(
            **{"clinical_file": clinical, "expression_file": genes} | CASE | options
        )
        assert cohort.clinical.index.is_unique
        assert np.isfinite(cohort.outcome.time).all()
        assert all(np.isfinite(score.weights).all() for score in cohort.known.values())


WORDS = st.lists(st.sampled_from([*":=,|<>!~*[(@", "age", "grade", "G00", "1", "inf"]), max_size=5)


@settings(max_examples=40)
@given(st.sampled_from(["where", "rename", "recode", "multiply", "genes"]), WORDS.map("".join))
def test_any_option_gives_a_cohort_or_a_clear_error(tmp_path_factory, option, text):
    path = tmp_path_factory.getbasetemp() / "options.csv"
    FEW.join(GENES).to_csv(path)
    with contextlib.suppress(DataError):
        assert np.isfinite(read_cohort(path, **CASE, **{option: text}).clinical).all(axis=None)
