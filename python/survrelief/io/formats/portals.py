"""What GEO's and cBioPortal's files hold beyond a plain table."""

from dataclasses import replace

import pandas as pd

from survrelief.errors import DataError, listing
from survrelief.io.formats.sheets import Sheet
from survrelief.io.tables import TextTable
from survrelief.settings.reading import CohortOptions

CBIOPORTAL_PATIENTS = "data_clinical_patient"
CBIOPORTAL_SAMPLES = "data_clinical_sample"


def is_series_matrix(sheet: Sheet) -> bool:
    return any(row[:1] == ["!Sample_geo_accession"] for row in sheet.preamble)


def series_samples(sheet: Sheet, options: CohortOptions) -> TextTable:
    """A row per sample, with a column for each ``name: value`` characteristic.

    A sample that lacks one has its later characteristics moved up, so they go by name, not by line.
    """
    lines = [row for row in sheet.preamble if row and row[0].startswith("!Sample_")]
    ids = next(row[1:] for row in lines if row[0] == "!Sample_geo_accession")
    samples: list[dict[str, str]] = [{"geo_accession": name} for name in ids]
    for field, *cells in lines:
        field = field.removeprefix("!Sample_")
        for sample, cell in zip(samples, cells, strict=False):
            name, colon, value = cell.partition(":")
            if field.startswith("characteristics") and colon:
                channel = "" if field.endswith("ch1") else f" ({field.rpartition('_')[2]})"
                sample.setdefault(name.strip() + channel, value.strip())
            elif field in ("title", "source_name_ch1"):
                sample[field] = cell
    table = pd.DataFrame(samples, dtype=object).fillna("").astype(object)
    return TextTable(sheet.name, table, options, sheet.delimiter)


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
    own = patients.cells.rename(columns={key: sample_key})
    key = sample_key
    joined = own.merge(samples.cells, how="outer", on=key, suffixes=("", "_SAMPLE"))
    joined = joined.where(joined.notna(), "").astype(object)
    joined[sample_id] = joined[sample_id].mask(joined[sample_id] == "", joined[key])
    return replace(patients, name=f"{patients.name} with {samples.name}", cells=joined)
