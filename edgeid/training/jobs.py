"""Runs work on every core or on a Dask cluster, and tells its caller how far it is."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from itertools import islice
from typing import TypeVar

from edgeid.errors import EdgeIdError
from edgeid.runtime import cores

# Called with the stage's name, the steps done and the steps in all.
Progress = Callable[[str, int, int], None]

Item = TypeVar("Item")
Result = TypeVar("Result")

LARGEST_BATCH = 32
CONNECT_SECONDS = 10


def silent(stage: str, done: int, total: int) -> None:
    """Report to nobody."""


def map_in_order(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`. It reads only a little ahead, so memory stays flat however many items come.

    `run_jobs` would do, but importing joblib takes as long as identifying a hundred pictures.
    """
    threads = cores()
    remaining = iter(items)
    running: deque[Future[list[Result]]] = deque()
    started, wanted = 0, True

    def run(batch: list[Item]) -> list[Result]:
        return [function(item) for item in batch if wanted]

    with ThreadPoolExecutor(threads) as pool:
        try:
            # Batches grow: the first result comes at once, and later ones share the hand-over.
            while batch := list(islice(remaining, min(1 + started // 16, LARGEST_BATCH))):
                started += len(batch)
                running.append(pool.submit(run, batch))
                if len(running) > 2 * threads:
                    yield from running.popleft().result()
            while running:
                yield from running.popleft().result()
        finally:
            wanted = False  # Ctrl-C or a closed pipe waits for one item only


@contextmanager
def workers(scheduler: str | None) -> Iterator[None]:
    """Give every `run_jobs` inside to the scheduler at this address, if there is one."""
    from threadpoolctl import threadpool_limits

    # Each core has its own job, so none needs threads of its own.
    with threadpool_limits(1), nullcontext() if scheduler is None else _cluster(scheduler):
        yield


def run_jobs(jobs: Iterable[Callable[[], Result]]) -> Iterator[Result]:
    """Yield the jobs' results in order, from threads or from the cluster that `workers` chose."""
    import joblib

    pool = joblib.Parallel(n_jobs=-1, prefer="threads", return_as="generator", batch_size=1)
    results: Iterator[Result] = pool(joblib.delayed(job)() for job in jobs)
    return results


def run_stage(stage: str, jobs: Sequence[Callable[[], Result]], progress: Progress) -> list[Result]:
    """Return the jobs' results, and report each as a step of the stage."""
    results: list[Result] = []
    progress(stage, 0, len(jobs))
    for result in run_jobs(jobs):
        results.append(result)
        progress(stage, len(results), len(jobs))
    return results


@contextmanager
def _cluster(scheduler: str) -> Iterator[None]:
    import joblib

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
