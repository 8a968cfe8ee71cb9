"""Where a study's jobs run: on this machine's cores, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TypeVar

import joblib
from threadpoolctl import threadpool_limits

from edgeid.errors import EdgeIdError

CONNECT_SECONDS = 10

Result = TypeVar("Result")


@contextmanager
def workers(scheduler: str | None) -> Iterator[None]:
    """Give every `joblib.Parallel` inside to the scheduler at this address, if there is one."""
    # Each core has its own job, so none needs threads of its own.
    with threadpool_limits(1), nullcontext() if scheduler is None else _cluster(scheduler):
        yield


def run_jobs(jobs: Iterable[Callable[[], Result]]) -> Iterator[Result]:
    """Yield the jobs' results in order. A job is made only shortly before it starts."""
    pool = joblib.Parallel(n_jobs=-1, prefer="threads", return_as="generator", batch_size=1)
    results: Iterator[Result] = pool(joblib.delayed(job)() for job in jobs)
    return results


@contextmanager
def _cluster(scheduler: str) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError as error:
        raise EdgeIdError("--scheduler needs Dask; run: pip install 'edgeid[cluster]'") from error
    try:
        with Client(scheduler, timeout=CONNECT_SECONDS) as client:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
            with joblib.parallel_config(backend="dask"):
                yield
    except EdgeIdError:
        raise
    except Exception as error:  # Dask passes on whatever its workers and connections raise
        raise EdgeIdError(
            f"The study failed on the Dask cluster at {scheduler!r} ({type(error).__name__}: "
            f"{error}); check that it runs, and has workers with edgeid and your plugins."
        ) from error
