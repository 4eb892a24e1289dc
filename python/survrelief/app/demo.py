"""A small simulated cohort in which a group of genes does improve prognosis."""

from pathlib import Path

import numpy as np
import pandas as pd

from survrelief.base.errors import DataError

_CONFIG = """\
# A simulated cohort. Genes G001 to G012 share a factor that raises the hazard.
clinical_file = "clinical.csv"
expression_file = "expression.csv"
time = "months"
time_unit = "months"
event = "status"
event_values = ["dead"]
clinical = ["age", "size_mm", "grade", "treatment"]
horizons = ["5y", "10y"]
"""


def write_demo(folder: Path) -> Path:
    """Write the cohort and its config, and return the config's path."""
    rng = np.random.default_rng(0)
    n = 400
    n_genes = 200
    ids = pd.Index([f"P{i:03d}" for i in range(1, n + 1)], name="patient")
    age = rng.normal(60, 11, n).round()
    size = rng.lognormal(3, 0.5, n).round()
    grade = rng.integers(1, 4, n)
    treatment = rng.choice(["None", "chemo", "hormone"], n)
    factor = rng.standard_normal(n)
    genes = rng.standard_normal((n, n_genes))
    genes[:, :12] += factor[:, None]
    log_hazard = 0.04 * (age - 60) + 0.7 * np.log(size / 20) + 0.3 * (grade - 2) + 0.8 * factor
    death = (
        130 * (rng.exponential(size=n) / np.exp(log_hazard + 0.3 * (treatment == "None"))) ** 0.8
    )
    last_seen = rng.uniform(24, 220, n)
    clinical = pd.DataFrame(
        {
            "age": age,
            "size_mm": np.where(rng.random(n) < 0.03, np.nan, size),
            "grade": grade,
            "treatment": treatment,
            "months": np.minimum(death, last_seen).round(1),
            "status": np.where(death <= last_seen, "dead", "alive"),
        },
        index=ids,
    )
    expression = pd.DataFrame(genes, ids, [f"G{j:03d}" for j in range(1, n_genes + 1)])
    files = {
        folder / "clinical.csv": clinical.to_csv(float_format="%g", lineterminator="\n").encode(),
        folder / "expression.csv": expression.to_csv(
            float_format="%.3f", lineterminator="\n"
        ).encode(),
        folder / "study.toml": _CONFIG.encode(),
    }
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise DataError(f"{path} exists and is not the demo's. Choose another --out folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
    return folder / "study.toml"
