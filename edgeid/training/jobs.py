"""Works through many items on every core, and gives each result as soon as its turn comes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from edgeid.runtime import cores

Item = TypeVar("Item")
Result = TypeVar("Result")

LARGEST_BATCH = 32


def map_in_order(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`. It reads only a little ahead, so memory stays flat however many items come.

    joblib would do, but importing it takes as long as identifying a hundred pictures.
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
