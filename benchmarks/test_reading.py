"""Reading a cohort, beside pandas reading its matrix alone."""

import numpy as np
import pandas as pd
import pytest

from survrelief import read_cohort
from workloads import survival_cohort

LAYOUTS = {
    "Reading 20,000 genes (rows) x 2,000 patients": True,
    "Reading 2,000 patients (rows) x 20,000 genes": False,
}


@pytest.fixture(scope="module", params=LAYOUTS)
def files(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    x, y = survival_cohort(2000, 20_000)
    ids, genes = [f"P{i}" for i in range(2000)], [f"G{j}" for j in range(20_000)]
    pd.DataFrame(y, ids).to_csv(folder / "clinical.csv")
    values, rows, columns = (x.T, genes, ids) if LAYOUTS[request.param] else (x, ids, genes)
    spelled = np.array([f"{k / 1000:.3f}" for k in range(-9000, 9000)], dtype=object)
    with (folder / "expression.csv").open("w") as file:
        print("id", *columns, sep=",", file=file)
        for name, row in zip(rows, values, strict=True):
            print(name, ",".join(spelled[(1000 * row).astype(int) + 9000]), sep=",", file=file)
    return request.param, folder / "clinical.csv", folder / "expression.csv"


def test_survrelief(measure, files):
    measure(
        files[0],
        "survrelief",
        lambda: len(read_cohort(*files[1:], time="time", event="event", clinical="none")),
        3,
    )


def test_pandas(measure, files):
    measure(files[0], "pandas.read_csv", lambda: len(pd.read_csv(files[2])), 3)
