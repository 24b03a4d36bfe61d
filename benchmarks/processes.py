"""Timing work, here or in fresh processes."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

_CONTEXT = multiprocessing.get_context("fork")
_barrier = None


def _timed(work: Callable, arguments: tuple) -> tuple[float, float, int]:
    marks = []

    def mark() -> None:
        if not marks:
            _barrier.wait(120)
        marks.append(time.monotonic())

    count = work(*arguments, mark)
    return marks[0], marks[1], count


def rate(processes: int, expected: int, work: Callable, *arguments: object) -> float:
    """Items a second. `work(*arguments, mark)` calls `mark()` before and after, and returns how many it handled."""
    global _barrier
    _barrier = _CONTEXT.Barrier(processes)
    with ProcessPoolExecutor(processes, _CONTEXT) as pool:
        runs = [future.result() for future in [pool.submit(_timed, work, arguments) for _ in range(processes)]]
    starts, ends, counts = zip(*runs, strict=True)
    if sum(counts) != expected:
        raise RuntimeError(f"{work.__qualname__} handled {sum(counts):,} of {expected:,} items")
    return expected / (max(ends) - min(starts))


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began
