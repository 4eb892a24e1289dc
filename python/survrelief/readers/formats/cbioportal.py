"""cBioPortal's two clinical files, of patients and of samples."""

from dataclasses import replace

from survrelief.base.errors import DataError, listing
from survrelief.readers.tables import TextTable

PATIENTS = "data_clinical_patient"
SAMPLES = "data_clinical_sample"


def with_samples(patients: TextTable, samples: TextTable) -> TextTable:
    """A row per sample, with its patient's columns. A patient who has none keeps one row."""
    sample_key = samples.find("PATIENT_ID", "the join with --samples")
    key = (
        patients.find("PATIENT_ID", "--samples")
        if patients.has("PATIENT_ID")
        else patients.cells.columns[0]
    )
    sample_id = samples.find("SAMPLE_ID", "the join with --samples")
    if (is_repeat := patients.cells[key].duplicated()).any():
        raise DataError(
            f"{patients.name} holds the patient {listing(patients.cells[key][is_repeat])} more than"
            " once."
        )
    patient_cells = patients.cells.rename(columns={key: sample_key})
    joined = patient_cells.merge(
        samples.cells, how="outer", on=sample_key, suffixes=("", "_SAMPLE")
    )
    joined = joined.where(joined.notna(), "").astype(object)
    joined[sample_id] = joined[sample_id].mask(joined[sample_id] == "", joined[sample_key])
    return replace(patients, name=f"{patients.name} with {samples.name}", cells=joined)
