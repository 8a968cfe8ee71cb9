"""Where a study's jobs run: on this machine's cores, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import joblib
from threadpoolctl import threadpool_limits

from edgeid.errors import EdgeIdError

CONNECT_SECONDS = 10


@contextmanager
def workers(scheduler: str | None) -> Iterator[None]:
    """Give every `joblib.Parallel` inside to the scheduler at this address, if there is one."""
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))  # each core has its own job
        if scheduler is not None:
            try:
                from distributed import Client
            except ImportError as error:
                raise EdgeIdError(
                    "--scheduler needs Dask; run: pip install 'edgeid[cluster]'"
                ) from error
            try:
                client = stack.enter_context(Client(scheduler, timeout=CONNECT_SECONDS))
                client.wait_for_workers(1, timeout=CONNECT_SECONDS)
            except (OSError, ValueError) as error:
                raise EdgeIdError(
                    f"No Dask scheduler with workers answers at {scheduler!r}: {error}"
                ) from error
            stack.enter_context(joblib.parallel_config(backend="dask"))
        yield
