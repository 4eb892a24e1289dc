"""The run folder, which belongs to one study and to one process at a time."""

import fcntl
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import survrelief
from survrelief.errors import DataError, listing
from survrelief.files import write_atomically

_TABLES = (
    "by_length calibration censoring_table comparisons decision_curves excluded grid heat_map*"
    " inner_scores nested performance permutations predictions scores selection_frequency"
    " shared_genes signature signature_lengths top_features unlabelled"
)
OUTPUTS = (
    "summary.json",
    "report.html",
    "figures/*.svg",
    "model.safetensors",
    "signature_model.safetensors",
    *(f"{name}.csv" for name in _TABLES.split()),
)


@contextmanager
def claimed(folder: Path, identity: Any) -> Iterator[Path]:
    """Holds the folder for the study that ``identity`` describes, and gives a place for its
    finished tasks. A folder with anyone else's results is refused, and left as it was."""
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest().encode()
    mark = folder / ".study"

    def refuse_if_taken() -> None:
        if mark.exists() and mark.read_bytes() != digest:
            raise DataError(
                f"{folder} holds a different study: its data or settings differ. Choose another"
                " --out folder, or delete that one."
            )
        if not mark.exists() and (
            found := [path.name for pattern in OUTPUTS for path in folder.glob(pattern)]
        ):
            raise DataError(
                f"{folder} already holds {listing(found)}, which this would overwrite. Choose"
                " another --out folder."
            )

    refuse_if_taken()
    folder.mkdir(parents=True, exist_ok=True)
    # The system drops this lock when the process ends, even by kill -9.
    with (folder / ".lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DataError(
                f"{folder} is in use by another run. Wait for it, or choose another --out folder."
            ) from None
        refuse_if_taken()
        if not mark.exists():
            write_atomically(mark, digest)
        # Another release may number its tasks differently.
        checkpoints = folder / ".tasks" / survrelief.__version__
        checkpoints.mkdir(parents=True, exist_ok=True)
        yield checkpoints
