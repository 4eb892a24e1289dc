"""Fold tasks on a Dask cluster. Workers need survrelief, but no access to the user's files."""

import logging
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import Any

import survrelief
from survrelief.base.errors import DataError, missing_extra
from survrelief.prepare.cohort import Cohort


def run_on_cluster(
    tasks: Mapping[int, Callable[[Cohort, int], Any]],
    cohort: Cohort,
    address: str,
    keep: Callable[[int, Any], None],
) -> None:
    if not find_spec("distributed"):
        raise missing_extra("--scheduler", "Dask", "dask")
    import dask
    import distributed

    try:
        client = distributed.Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():
            logging.getLogger("survrelief").warning(
                "The scheduler at %s has no workers yet. Waiting for them.", address
            )
        # As a task's result, the cohort goes once to each worker, and unlike scattered data it can
        # be restored when the workers that hold it die.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            shared = client.submit(_held, cohort, pure=False)
        futures = {
            client.submit(_run, task, shared, survrelief.__version__, pure=False): number
            for number, task in tasks.items()
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                keep(futures[future], future.result())
            except (distributed.KilledWorker, distributed.CancelledError) as error:
                raise DataError(
                    f"The cluster at {address} lost a task ({error}). Finished folds are kept: run"
                    " the same command to resume."
                ) from None


def _held(cohort: Cohort) -> Cohort:
    return cohort


def _run(task: Callable[[Cohort, int], Any], cohort: Cohort, version: str) -> Any:
    import distributed

    if version != survrelief.__version__:
        raise DataError(
            f"A Dask worker has survrelief {survrelief.__version__}, but this is {version}. Install"
            " the same on all."
        )
    return task(cohort, distributed.get_worker().state.nthreads)
