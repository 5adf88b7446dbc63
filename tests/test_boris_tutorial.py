"""The tutorial runs as it is written, and its budget is near the truth."""

import csv
import shlex
from pathlib import Path

import pytest

from action_mlp.cli import main
from action_mlp.timeline import summarize
from tests.test_examples import blocks, run

PAGE = "docs/boris_to_budget.md"


def test_a_boris_export_becomes_a_time_budget(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    run(blocks(PAGE, "python"))
    for command in blocks(PAGE, "bash"):
        main(shlex.split(command)[1:])

    assert blocks(PAGE, "text")[0].removesuffix("...\n") in capsys.readouterr().out
    found, truth = summarize("segments.csv").rows, summarize("truth.csv").rows
    assert [(row["path"], row["label"]) for row in found] == [(row["path"], row["label"]) for row in truth]
    assert [row["total_s"] for row in found] == pytest.approx([row["total_s"] for row in truth], abs=1.5)
    binned = csv.DictReader(Path("budget.csv").read_text().splitlines())
    assert sum(float(row["total_s"]) for row in binned) == pytest.approx(sum(row["total_s"] for row in found))
    assert Path("budget.png").stat().st_size
