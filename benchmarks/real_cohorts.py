"""The real cohorts that accuracy is measured on. SURVRELIEF_DATA names their folder."""

import os
import tomllib
from pathlib import Path

from survrelief import read_cohort
from survrelief.readers.options import CohortOptions

EXAMPLES = Path(__file__).parents[1] / "examples"


def _example(name):
    settings = tomllib.loads((EXAMPLES / f"{name}.toml").read_text())
    return {key: value for key, value in settings.items() if key in CohortOptions.model_fields}


def _plain(time_unit, clinical):
    return {"time": "time", "time_unit": time_unit, "event": "event", "clinical": clinical}


DEVELOPMENT = ("metabric", "vantveer", "nki295", "scanb400")
"""The cohorts that the default learner was developed on."""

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
    "tcga_blca": _plain("days", "age,sex,stage,grade"),
    "tcga_brca": _plain("days", "age,sex,stage,histology"),
    "tcga_coadread": _plain("days", "age,sex,stage,site,histology"),
    "tcga_kirc": _plain("days", "age,sex,stage,grade"),
    "tcga_lgg": _plain("days", "age,sex,grade,histology"),
    "tcga_stad": _plain("days", "age,sex,stage,grade,histology"),
    "breast_gse25066": _plain("years", "age,er,pgr,her2,t_stage,n_stage,grade"),
    "ovarian_gse51088": _plain("days", "age,stage,grade,histology"),
    "glioma_freije": _plain("months", "age,sex,grade,histology"),
    "glioma_phillips": _plain("months", "age,sex,grade,histology"),
    "glioma_ducray": _plain("months", "age,treatment"),
    "glioma_joo": _plain("months", "age,sex"),
    "glioma_vital": _plain("months", "age,sex,grade,histology"),
}


def real_cohort(name, **options):
    folder = Path(os.environ["SURVRELIEF_DATA"], name)
    return read_cohort(
        folder / "clinical.csv", folder / "expression.csv.gz", **OPTIONS[name] | options
    )


def competing_metabric():
    folder = Path(os.environ["SURVRELIEF_DATA"], "metabric")
    options = _example("metabric_competing")
    return read_cohort(folder / "clinical.csv", folder / "expression.csv.gz", **options)
