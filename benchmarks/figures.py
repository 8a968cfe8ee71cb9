"""What the benchmarks share: their options, timing, and a figure printed beside its target."""

import argparse
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    for name, meaning in [("data", "the folder of picture sets"), ("peer", "the peer's script")]:
        variable = f"EDGEID_{name.upper()}"
        parser.add_argument(
            f"--{name}",
            type=Path,
            default=os.environ.get(variable) or None,
            help=f"{meaning} (default: ${variable})",
        )
    return parser


def cpu_ms(function: Callable[[Any], object], inputs: Sequence[Any], repeats: int = 5) -> float:
    """Return this thread's CPU milliseconds for one input, in the best of several passes."""
    function(inputs[0])
    passes = []
    for _ in range(repeats):
        start = time.thread_time()
        for one in inputs:
            function(one)
        passes.append(time.thread_time() - start)
    return 1000 * min(passes) / len(inputs)


def heading(text: str) -> None:
    print(f"\n== {text}", flush=True)


def figure(
    name: str,
    value: float,
    unit: str = "",
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    note: str = "",
) -> None:
    verdict = ""
    if at_least is not None:
        verdict = f"{'met' if value >= at_least else 'MISSED'}: {at_least:g}{unit} or more"
    elif at_most is not None:
        verdict = f"{'met' if value <= at_most else 'MISSED'}: {at_most:g}{unit} at most"
    print(f"{name:<58} {f'{value:.4g}{unit}':>12}  {verdict:<26} {note}".rstrip(), flush=True)
