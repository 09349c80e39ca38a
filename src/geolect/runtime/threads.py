"""Parallel work on plain threads.

Numba's own threading layer is not safe for concurrent callers, so kernels release the GIL and
run here instead. Results never depend on the thread count: sums are cut up by their size alone.
"""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from geolect.runtime.errors import GeolectError

T = TypeVar("T")
R = TypeVar("R")

_WORKER = "geolect-worker"


def thread_count() -> int:
    """`GEOLECT_THREADS` if it is set, else the number of cores that this process may use."""
    if chosen := os.environ.get("GEOLECT_THREADS"):
        if not chosen.isdecimal() or int(chosen) < 1:
            raise GeolectError(f"GEOLECT_THREADS must be a whole number from 1, not {chosen!r}")
        return int(chosen)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into slices of `size`. An empty range gives one empty slice."""
    return [slice(start, min(start + size, length)) for start in range(0, max(length, 1), size)]


def parallel_map(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`map` in order on all cores. Inside another parallel map it runs on the calling thread."""
    if len(items) <= 1 or is_one_task():
        return map(work, items)
    return _run_ahead(work, items, thread_count())


def is_one_task() -> bool:
    """Whether `parallel_map` would use no other thread, so that cutting work up gains nothing."""
    return threading.current_thread().name.startswith(_WORKER) or thread_count() == 1


def _run_ahead(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    # Few tasks wait at a time, which bounds memory and lets an interrupt end the work promptly.
    waiting: deque[Future[R]] = deque()
    pool = _pool(os.getpid(), threads)
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        wait([task for task in waiting if not task.cancel()])


@functools.cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """Threads are kept, since new ones would each leave freed memory in another of the C
    allocator's arenas. A forked process has none of them, and needs its own."""
    return ThreadPoolExecutor(threads, thread_name_prefix=_WORKER)
