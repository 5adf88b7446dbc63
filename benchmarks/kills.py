"""Kill a training run at random moments, and check that the same command resumes it to the same result.

    python -m benchmarks.kills [--kills 10] [arguments of action-mlp train]

The moments are drawn by progress, so that on any machine they cover extracting, fitting and writing.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from action_mlp._util.files import PARTIAL_NAMES
from action_mlp.data.synthetic.clips import render_demo

RESULTS = ("config.yaml", "model.safetensors", "predictions.csv", "metrics.json")


def start(place: Path, arguments: list[str]) -> subprocess.Popen[bytes]:
    program = [sys.executable, "-c", "from action_mlp.cli import main; main()"]
    words = ["train", *arguments, f"cache={place / 'cache'}", "--out", str(place / "run")]
    return subprocess.Popen([*program, *words], stderr=subprocess.PIPE)


def finish(place: Path, arguments: list[str]) -> None:
    run = start(place, arguments)
    messages = run.communicate()[1]
    if run.returncode:
        raise SystemExit(messages.decode())


def entries(place: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in place.glob("cache/f*/*/*.safetensors")}


def progress(place: Path) -> int:
    return len(entries(place)) + sum((place / "run" / name).exists() for name in RESULTS)


def outcome(place: Path) -> tuple[object, ...]:
    metrics = json.loads((place / "run" / "metrics.json").read_text("utf-8"))
    del metrics["seconds"], metrics["clips"]["extracted"]
    return metrics, *((place / "run" / name).read_bytes() for name in RESULTS[1:3])


def check(scratch: Path, arguments: list[str], kills: int, rng: random.Random) -> None:
    calm, killed = scratch / "calm", scratch / "killed"
    finish(calm, arguments)
    steps, finished = progress(calm), {}
    # The last one always falls among the run folder's files.
    moments = [
        *sorted(rng.sample(range(1, steps - len(RESULTS)), kills - 1)),
        steps - rng.randrange(len(RESULTS)),
    ]
    for moment in moments:
        run = start(killed, arguments)
        goal = min(max(moment, progress(killed) + 1), steps)
        while run.poll() is None and progress(killed) < goal:
            time.sleep(0.005)
        run.kill()
        messages = run.communicate()[1]  # returns once the workers have gone too
        if run.returncode >= 0:
            raise SystemExit(f"The run ended before it was killed:\n{messages.decode()}")
        finished = entries(killed) | finished
        print(f"killed with {progress(killed)} of {steps} files written", flush=True)
    finish(killed, arguments)
    left = [path for name in (*PARTIAL_NAMES, ".unfinished", "*.lease") for path in killed.rglob(name)]
    checks = {
        "the same metrics, predictions and model": outcome(killed) == outcome(calm),
        "no finished entry was made again": finished.items() <= entries(killed).items(),
        f"nothing partial is left {left or ''}": not left,
    }
    for claim, holds in checks.items():
        print(f"{'ok' if holds else 'FAILED'}: {claim}")
    sys.exit(not all(checks.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    args, arguments = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        arguments = arguments or [str(render_demo(Path(scratch, "demo")))]
        check(Path(scratch), arguments, args.kills, random.Random(args.seed))


if __name__ == "__main__":
    main()
