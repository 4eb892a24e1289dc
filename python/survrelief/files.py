"""Writing files so that nothing is lost."""

import os
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """A reader, or a crash, sees the old file or the whole new one."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)
