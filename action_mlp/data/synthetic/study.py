"""A small synthetic study: recordings with an export in BORIS's layout, and more that are not labelled."""

import csv
import os
from pathlib import Path

from action_mlp._util.files import write_text
from action_mlp.data.synthetic.clips import _FPS
from action_mlp.data.synthetic.recordings import render_recordings

_TITLES = "Observation id|Source|Time offset (s)|Subject|Behavior|Behavior type|Start (s)|Stop (s)"


def render_study(folder: str | os.PathLike[str], *, labelled: int = 4, new: int = 2, seed: int = 0) -> Path:
    """Render ``recordings/``, their aggregated events ``boris.tsv``, and ``new/``. Returns the export.

    Each recording shows another figure do five actions in about 30 s. ``truth.csv`` has those of ``new/``.

    Example:
        >>> render_study("study", labelled=1, new=0).name
        'boris.tsv'
    """
    folder = Path(folder)
    manifest = render_recordings(folder / "recordings", seed=seed, actors=labelled + new, rounds=1)
    rows = list(csv.DictReader(manifest.read_text("utf-8").splitlines()))
    manifest.unlink()
    unlabelled = list(dict.fromkeys(row["path"] for row in rows))[labelled:]
    events, truth = [_TITLES.replace("|", "\t")], ["path,label,start,end"]
    for row in rows:
        name, person = row["path"], row["group"]
        times = [f"{frame / _FPS:.3f}" for frame in (int(row["start_frame"]), int(row["end_frame"]) + 1)]
        if name in unlabelled:
            truth.append(",".join([f"new/{name}", row["label"], *times]))
        else:
            source = f"player #1:D:/study/{name}"
            events.append("\t".join([person, source, "0.0", person, row["label"], "STATE", *times]))
    (folder / "new").mkdir(exist_ok=True)
    for name in unlabelled:
        (folder / "recordings" / name).replace(folder / "new" / name)
    write_text(folder / "truth.csv", "\n".join(truth) + "\n")
    write_text(folder / "boris.tsv", "\n".join(events) + "\n")
    return folder / "boris.tsv"
