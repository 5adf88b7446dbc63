"""Sharing jobs between this process and worker processes."""

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import psutil
from joblib.externals.loky import ProcessPoolExecutor

from action_mlp._util.threads import single_threaded

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

_work: Callable[[Any], Any]  # in a worker: sent once, since it may hold a model
_for_life = ExitStack()


def share_jobs[Job, Result](
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    finished: Callable[[Job, Result], None],
    *,
    workers: int,
    processes: bool = True,
) -> None:
    """Do the jobs, ``workers`` at a time and each on one thread. This thread is one of the workers.

    The others, processes or else threads, take jobs only once they are ready, so nothing waits for
    them to start. ``finished`` gets the results in any order, one at a time. The first failure, such
    as a dead worker, ends the work and is raised here.
    """
    waiting, left = deque(jobs), len(jobs)
    failures: list[BaseException] = []
    changed = threading.Condition()

    def take_jobs(do: Callable[[Job], Result]) -> None:
        nonlocal left
        while True:
            with changed:
                if failures or not waiting:
                    return
                job = waiting.popleft()
            result = do(job)
            with changed:
                finished(job, result)
                left -= 1
                changed.notify()

    def assist(prepare: Callable[[], Callable[[Job], Result]]) -> None:
        try:
            take_jobs(prepare())
        except BaseException as error:
            with changed:
                failures.append(error)
                changed.notify()

    with single_threaded(), ExitStack() as helpers:
        for _ in range(min(workers, len(jobs)) - 1):
            worker = Worker(work) if processes else None
            thread = threading.Thread(target=assist, args=[worker.ready if worker else lambda: work])
            thread.start()
            helpers.callback(thread.join)
            if worker:
                helpers.callback(worker.stop)
        try:
            take_jobs(work)
            with changed:
                changed.wait_for(lambda: failures or not left)
                if left:
                    raise failures[0]
        finally:
            with changed:
                waiting.clear()


class Worker:
    """A process that does one job at a time, and ends with this one.

    Loky replaces a process whose memory has grown, so all that it needs comes with the initializer.
    """

    def __init__(self, work: Callable[[Any], Any]) -> None:
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")  # when it is replaced
        self.pool = ProcessPoolExecutor(1, initializer=_start, initargs=(os.getpid(), work), env=_ONE_THREAD)

    def ready(self) -> Callable[[Any], Any]:
        self.pool.submit(int).result()
        return lambda job: self.pool.submit(_do, job).result()

    def stop(self) -> None:
        self.pool.shutdown(kill_workers=True)


def _start(parent: int, work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    _for_life.enter_context(single_threaded())


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers. Windows goes on giving its number to ``getppid``."""
    while (found := psutil.Process().parent()) and found.pid == parent:
        time.sleep(0.2)
    os._exit(1)


def _do(job: Any) -> Any:
    return _work(job)
