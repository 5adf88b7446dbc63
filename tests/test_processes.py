import math
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import BrokenExecutor

import pytest

from action_mlp._util.console import reporting
from action_mlp._util.processes import Worker, share_jobs


def meeting(folder, then):
    """Work for two jobs, which returns in this process only once a worker has taken the other job."""
    parent = os.getpid()

    def work(job):
        if os.getpid() != parent:
            (folder / "met").touch()
            return then()
        while not (folder / "met").exists():
            time.sleep(0.01)
        return None

    return work


def test_a_dead_worker_is_one_line_and_no_hang(tmp_path):
    with pytest.raises(SystemExit, match="a worker process died") as failure, reporting():
        share_jobs(meeting(tmp_path, lambda: os._exit(9)), [0, 1], lambda *_: None, workers=2)

    assert isinstance(failure.value.__context__, BrokenExecutor)


def test_a_worker_extracts_alike_and_loads_no_training_libraries(tmp_path, mds_model, tiny_folder):
    from action_mlp.io.video import read_video

    extraction, path = mds_model.extraction, tiny_folder / "down" / "person01_down.mp4"

    def extract():
        import action_mlp.cache.filling  # noqa: F401

        rows = extraction([read_video(path)], "cpu")[0]["points"]
        return rows.channels["surf"].tolist(), {"lightning", "hydra", "sklearn"} & sys.modules.keys()

    results = []
    share_jobs(meeting(tmp_path, extract), [0, 1], lambda _, result: results.append(result), workers=2)

    assert list(filter(None, results)) == [(extract()[0], set())]


def test_a_worker_that_loky_replaces_carries_on_quietly(recwarn):
    def work(grow):
        from joblib.externals.loky import process_executor

        if grow:  # a network that is loaded passes the real limit of 300 MB, which is checked once a second
            process_executor._MAX_MEMORY_LEAK_SIZE = process_executor._MEMORY_LEAK_CHECK_DELAY = -math.inf
        return os.getpid()

    worker = Worker(work)
    try:
        do = worker.ready()
        first, second = do(True), do(False)
    finally:
        worker.stop()

    assert first != second
    assert not recwarn


def test_workers_end_when_their_parent_is_killed():
    script = """
import os, signal
from action_mlp._util.processes import Worker
worker = Worker(abs)
print(worker.ready()(-3), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""
    # The worker shares the pipe, so this returns only once it has ended too.
    killed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)

    assert (killed.returncode, killed.stdout) == (-9, "3\n")


def test_threads_do_each_job_once_and_a_failure_leaves_none_running():
    done, threads = [], threading.active_count()
    share_jobs(abs, range(-50, 0), lambda *pair: done.append(pair), workers=3, processes=False)
    with pytest.raises(ZeroDivisionError):
        share_jobs(lambda job: 1 / job, range(-5, 50), lambda *_: None, workers=3, processes=False)

    assert sorted(done) == [(job, -job) for job in range(-50, 0)]
    assert threading.active_count() <= threads
