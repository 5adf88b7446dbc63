"""Spreading fitting work over threads without changing its result."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

import cv2
import torch
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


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
        with threadpool_limits(count):
            yield
    finally:
        torch.set_num_threads(torch_threads)
        cv2.setNumThreads(opencv_threads)


def map_threads(work: Callable[[Item], Result], items: Iterable[Item], workers: int) -> list[Result]:
    """Apply ``work`` to each item, in order, ``workers`` at a time and without gradients."""
    with single_threaded(), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(torch.no_grad()(work), items))
