"""The real cohorts that accuracy is measured on. SURVRELIEF_DATA names their folder."""

import os
import tomllib
from pathlib import Path

from survrelief import read_cohort
from survrelief.data.options import CohortOptions

EXAMPLES = Path(__file__).parents[1] / "examples"


def _example(name):
    settings = tomllib.loads((EXAMPLES / f"{name}.toml").read_text())
    return {key: value for key, value in settings.items() if key in CohortOptions.model_fields}


OPTIONS = {
    "metabric": _example("metabric"),
    "vantveer": _example("vantveer"),
    "nki295": {
        "time": "TIMEmeta",
        "censored_time": "TIMEsurvival",
        "time_unit": "years",
        "event": "EVENTmeta",
        "clinical": "age,size,grade,Posnodes,treatment,angioinv,lymphinfil",
        "categorical": "treatment",
    },
    "scanb400": {
        "time": "overall_survival_days",
        "time_unit": "days",
        "event": "overall_survival_event",
        "clinical": [
            "age_at_diagnosis",
            "tumor_size",
            "lymphNode_group",
            "nhg",
            "er_status",
            "pgr_status",
            "her2_status",
            "chemo_treated",
            "endocrine_treated",
        ],
    },
}


def real_cohort(name, **options):
    folder = Path(os.environ["SURVRELIEF_DATA"], name)
    return read_cohort(
        folder / "clinical.csv", folder / "expression.csv.gz", **OPTIONS[name] | options
    )
