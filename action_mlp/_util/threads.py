"""Spreading work over threads without changing its result."""

import math
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from threading import Lock

import cv2
import torch
from threadpoolctl import ThreadpoolController

_host_threads = ContextVar("host_threads", default=1)
_all_cores = Lock()  # the libraries' limits belong to the process, so callers must not restore each other's


def single_threaded() -> AbstractContextManager[None]:
    """One thread for each library, so that sums round alike on any core count."""
    return library_threads(1)


@contextmanager
def library_threads(count: int) -> Iterator[None]:
    """Hold torch, OpenCV and BLAS to ``count`` threads each."""
    torch_threads, opencv_threads = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(count)
    cv2.setNumThreads(count)
    try:
        with _pools(len(sys.modules)).limit(limits=count):
            yield
    finally:
        torch.set_num_threads(torch_threads)
        cv2.setNumThreads(opencv_threads)


@lru_cache(maxsize=1)
def _pools(modules: int) -> ThreadpoolController:
    """Finding the libraries takes as long as scoring a short clip, and only an import can add one."""
    return ThreadpoolController()


def map_threads[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> list[Result]:
    """Apply ``work`` to each item, in order, ``workers`` at a time and without gradients."""
    with single_threaded(), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(torch.no_grad()(work), items))


def in_lanes[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], *, lanes: int, threads: int
) -> list[Result]:
    """Like :func:`map_threads`, ``lanes`` at a time. They share ``threads`` for :func:`on_host_threads`."""
    lanes = max(1, min(lanes, len(items)))

    def lane(item: Item) -> Result:
        with host_threads(threads // lanes), torch.no_grad():
            return work(item)

    if lanes == 1:
        return [lane(item) for item in items]
    with _all_cores:
        return map_threads(lane, items, lanes)


@contextmanager
def host_threads(count: int) -> Iterator[None]:
    """Let :func:`on_host_threads` use so many, when this thread calls it."""
    before = _host_threads.set(count)
    try:
        yield
    finally:
        _host_threads.reset(before)


def on_host_threads[Item, Result](work: Callable[[Item], Result], items: Collection[Item]) -> list[Result]:
    """Do the host's pieces of a batch, such as decoding and DIS, in order, on the threads that it may use."""
    count = min(_host_threads.get(), len(items))
    if count < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work if torch.is_grad_enabled() else torch.no_grad()(work), items))


def batches[Item](items: Sequence[Item], size: int, lanes: int = 1) -> list[Sequence[Item]]:
    """Cut into runs of at most ``size``, and as even as they can be while giving each lane as many."""
    count = min(lanes * math.ceil(len(items) / size / lanes), len(items))
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]
