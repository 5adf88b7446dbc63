"""The notebooks, and the examples in the README and the docs, run as they are written."""

import json
import re
import shlex
import shutil
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

from action_mlp.cli import main
from action_mlp.io.video import write_video
from tests import tiny

ROOT = Path(__file__).parents[1]
matplotlib.use("agg")


def run(cells):
    names = {}
    for cell in cells:
        exec(cell, names)
    plt.close("all")
    return names


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def notebook(name):
    cells = json.loads((ROOT / f"notebooks/{name}.ipynb").read_text("utf-8"))["cells"]
    assert not any(cell.get("outputs") for cell in cells)
    return run("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")


@pytest.fixture
def users_folder(tiny_folder, tmp_path, monkeypatch):
    shutil.copytree(tiny_folder, tmp_path / "clips", ignore=shutil.ignore_patterns("person03*"))
    write_video(tmp_path / "new.mp4", tiny.sliding("right", 7), 25)
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("users_folder")
def test_the_readme_runs(capsys):
    lines = [line for block in blocks("README.md", "bash") for line in block.splitlines()]

    for line in (line for line in lines if line.startswith("action-mlp ")):
        main(shlex.split(line, comments=True)[1:])
    names = run(blocks("README.md", "python"))

    assert "new.mp4,right," in capsys.readouterr().out
    assert Path("why.mp4").stat().st_size
    assert names["scores"].argmax(1).tolist() == [1]


@pytest.mark.usefixtures("users_folder")
def test_the_python_page_runs():
    names = run(blocks("docs/python.md", "python"))

    assert names["scores"].argmax(1).tolist() == [0, 0]
    assert names["masks"].threshold_px.grad != 0


def test_the_tutorial_gives_the_labels_that_it_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    run(blocks("docs/tutorial.md", "python"))
    for command in blocks("docs/tutorial.md", "bash"):
        main(shlex.split(command)[1:])

    printed, (table,) = capsys.readouterr().out, blocks("docs/tutorial.md", "csv")
    assert blocks("docs/tutorial.md", "text")[0].removesuffix("...\n") in printed
    assert all(",".join(row.split(",")[:2]) in printed for row in table.splitlines())
    assert Path("why.png").stat().st_size


@pytest.mark.parametrize("name", ["method_a", "method_b"])
def test_a_methods_notebook_labels_the_new_actor(name):
    assert [prediction.label for prediction in notebook(name)["predictions"]] == ["squat", "wave"]


def test_the_comparing_notebook_lists_both_encoders():
    table = notebook("comparing_stages")["table"]

    assert "FisherVectors" in table
    assert "BagOfWords" in table


def test_the_gradient_notebook_learns_the_threshold():
    names = notebook("tensors_and_gradients")

    assert [prediction.label for prediction in names["predictions"]] == ["squat", "wave"]
    assert names["history"][-1] == pytest.approx(0.8, abs=0.1)


def test_the_trainer_notebook_learns_a_threshold_and_the_classes():
    names = notebook("training_with_lightning")

    assert names["accuracies"][-1] >= names["accuracies"][0] + 0.29
    assert names["thresholds"][-1] < 2.35


@pytest.mark.usefixtures("users_folder")
def test_the_lightning_page_runs():
    names = run(blocks("docs/lightning.md", "python"))

    assert names["trainer"].global_step > 0
    assert names["scores"].tolist() == [1, 1]


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], (
                    page.name
                )
