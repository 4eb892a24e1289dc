"""Writes tests/fixtures/format_N for the current format. Run it once, when that number goes up."""

import json
import tempfile
from pathlib import Path
from unittest import mock

from test_model_files import ESTIMATORS, fitted, output

from helpers import QUICK, ROOT, cohort_of, mixed_table, study_tables
from survrelief import HybridEnsemble, run_study, save
from survrelief.storage import archive

if __name__ == "__main__":
    folder = ROOT / "tests" / "fixtures" / f"format_{archive.FORMAT_VERSION}"
    folder.mkdir()
    table = mixed_table()[0][:8]
    with tempfile.TemporaryDirectory() as scratch:
        cohort = cohort_of(Path(scratch), study_tables(40, 12))
    patients = cohort.X[:12]
    table.to_csv(folder / "table.csv", index=False)
    patients.to_csv(folder / "patients.csv", index=False)
    expected = {"estimators": {}, "runs": {}}
    for model in map(fitted, ESTIMATORS):
        save(model, folder / f"{type(model).__name__}.safetensors")
        expected["estimators"][type(model).__name__] = output(model, table).tolist()
    for protocol in ("added-value", "horizon-grid", "hybrid-signature"):
        with mock.patch.dict(
            HybridEnsemble.__init__.__kwdefaults__, n_estimators=3
        ):  # Keeps the files small.
            run = run_study(
                cohort,
                protocol=protocol,
                folds=4,
                signature_lengths=[3],
                horizon_grid={"sizes": [4], "trees": 3},
                **QUICK,
            )
        (folder / protocol).mkdir()
        run.save(folder / protocol)
        expected["runs"][protocol] = {
            "answer": run.summary["answer"],
            "tables": {name: rows.shape for name, rows in run.tables.items()},
            "models": {
                name: output(model, patients).tolist() for name, model in run.models.items()
            },
        }
    (folder / "expected.json").write_text(json.dumps(expected))
