"""A pipeline's accuracy on the four real sets: ``python -m benchmarks.accuracy [overrides]``.

Each cell is the mean class accuracy of one cross-validation. The seed changes the folds and the fits.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path
from statistics import mean

from action_mlp.cli import main as action_mlp

SETS = {
    "jhmdb": ("jhmdb", "protocol=group_kfold", "protocol.folds=3"),
    "lips": ("lips/digits.csv", "protocol=kfold"),
    "weizmann": ("weizmann", "protocol=leave_one_group_out"),
    "ucf9": ("ucf9", "protocol=group_kfold", "protocol.folds=3"),
}


def accuracy(name: str, seed: int, overrides: list[str]) -> float:
    root, *protocol = SETS[name]
    with tempfile.TemporaryDirectory() as out:
        data = str(Path(os.environ["ACTION_MLP_DATA"], root))
        action_mlp(["train", data, "--out", out, *protocol, "refit=false", f"seed={seed}", *overrides])
        return 100 * float(json.loads(Path(out, "metrics.json").read_text("utf-8"))["mean_class_accuracy"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    args = parser.parse_args()
    if "ACTION_MLP_DATA" not in os.environ:
        raise SystemExit("Set ACTION_MLP_DATA to the folder that holds the sets.")
    table = {name: [accuracy(name, seed, args.overrides) for seed in args.seeds] for name in args.sets}
    print("| Set | Mean | By seed |\n|---|---|---|")
    for name, cells in table.items():
        print(f"| {name} | {mean(cells):.1f} | {', '.join(f'{cell:.1f}' for cell in cells)} |")


if __name__ == "__main__":
    main()
