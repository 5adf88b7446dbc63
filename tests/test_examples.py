import json
import re
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run(cells):
    names = {}
    for cell in cells:
        exec(cell, names)
    return names


def test_the_python_page_runs(tiny_folder, tmp_path, monkeypatch):
    shutil.copytree(tiny_folder, tmp_path / "clips", ignore=shutil.ignore_patterns("person0[23]*"))
    monkeypatch.chdir(tmp_path)

    names = run(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL))

    assert names["scores"].argmax(1).tolist() == [0, 0]
    assert names["masks"].threshold_px.grad != 0


def test_the_notebook_runs():
    cells = json.loads((ROOT / "notebooks/first_steps.ipynb").read_text("utf-8"))["cells"]

    names = run("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")

    assert [prediction.label for prediction in names["predictions"]] == ["squat", "walk", "wave"]
