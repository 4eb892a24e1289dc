"""The run folder, which belongs to one study."""

import hashlib
import json
from pathlib import Path

from survrelief.data.cohort import Cohort
from survrelief.errors import DataError
from survrelief.study.config import StudyConfig
from survrelief.study.results import write_atomically


def claim_folder(folder: Path, cohort: Cohort, config: StudyConfig) -> None:
    """Mark the folder as this study's, or refuse if that would overwrite another's results."""
    settings = json.dumps(config.scientific_settings(), sort_keys=True)
    identity = hashlib.sha256(f"{cohort.fingerprint()}{settings}".encode()).hexdigest().encode()
    mark = folder / ".study"
    is_taken = (
        mark.read_bytes() != identity if mark.exists() else (folder / "summary.json").exists()
    )
    if is_taken:
        raise DataError(
            f"{folder} holds a different study. Choose another --out folder, or delete that one."
        )
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(mark, identity)
