"""A run as one page that needs no network and runs no script."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import ImageOps

from action_mlp.core.clips import Segment
from action_mlp.data.groups import is_given
from action_mlp.experiment.record import Rows, Run
from action_mlp.experiment.summary import Summary, percent, span
from action_mlp.experiment.trained import Trained
from action_mlp.io.video import frame_edges
from action_mlp.ops.learning.sampling import spread
from action_mlp.visualize.model_views import contact_sheets, size_histograms
from action_mlp.visualize.report_bands import clock, colours_of, drawn
from action_mlp.visualize.stills import dispensable, pictures_of, strip_uri, to_image

MAX_MISTAKES = 12
MAX_LISTED = 200  # skipped clips, and folds
THUMBNAIL_FRAMES = 3
THUMBNAIL_PX = (160, 120)


@dataclass(frozen=True)
class Confusion:
    labels: list[str]
    predictions: list[str]  # the labels, then classes that were only predicted, then "" for no prediction
    cells: list[tuple[int, int, int, float]]  # row, column, clips, their share of the row; none is empty


@dataclass(frozen=True)
class Mistake:
    path: str
    label: str
    prediction: str
    margin: float  # how far the winning score is ahead of the true class's
    picture: str | None


def report_html(run: Run, summary: Summary, trained: Trained | None = None) -> str:
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"percent": percent, "span": span, "mean": fmean, "stdev": stdev, "clock": clock}
    return pages.get_template("report.html.j2").render(
        name=run.folder.resolve().name,
        metrics=run.metrics,
        config_yaml=run.config_yaml,
        summary=summary,
        ungrouped=sum(not is_given(group) for group in run.rows.group) * (len(set(run.rows.fold)) > 1),
        confusion=confusion(run.rows),
        wrong=int((run.rows.label != run.rows.prediction).sum()),
        mistakes=confident_mistakes(run.rows),
        histograms=size_histograms(trained.model) if trained else [],
        sheets=contact_sheets(trained) if trained else [],
        recordings=drawn(run),
        colours=colours_of(run.timelines),
        max_listed=MAX_LISTED,
    )


def confusion(rows: Rows) -> Confusion:
    pairs = Counter(zip(rows.label.tolist(), rows.prediction.tolist(), strict=True))
    totals = Counter(rows.label.tolist())
    labels = sorted(totals)
    predictions = labels + sorted(
        {chosen for _, chosen in pairs} - set(labels), key=lambda name: (not name, name)
    )
    place = {name: i for i, name in enumerate(predictions)}
    cells = [(place[true], place[chosen], n, n / totals[true]) for (true, chosen), n in pairs.items()]
    return Confusion(labels, predictions, sorted(cells))


def confident_mistakes(rows: Rows) -> list[Mistake]:
    """A clip whose class the model never learnt is ranked by its runner-up's score instead."""
    margins = {}
    for i in np.flatnonzero((rows.label != rows.prediction) & (rows.prediction != "")).tolist():
        scores = rows.scores[i]
        own = scores[rows.classes.index(rows.label[i])] if rows.label[i] in rows.classes else np.nan
        ranked = np.sort(scores[~np.isnan(scores)])
        margins[i] = float(ranked[-1] - (ranked[-2:][0] if np.isnan(own) else own))
    worst = sorted(margins, key=lambda i: -margins[i])[:MAX_MISTAKES]
    pictures = _thumbnails([rows.video(i) for i in worst])
    return [
        Mistake(str(rows.path[i]), str(rows.label[i]), str(rows.prediction[i]), margins[i], picture)
        for i, picture in zip(worst, pictures, strict=True)
    ]


def _thumbnails(videos: list[Segment]) -> list[str | None]:
    wanted = {}
    for i, video in enumerate(videos):
        with dispensable(video):
            length = (video.stop or len(frame_edges(video.path)) - 1) - video.start
            for index in spread(length, THUMBNAIL_FRAMES).tolist():
                wanted[i, index] = video.path, video.start + index
    found = pictures_of(wanted, lambda _, frame: ImageOps.pad(to_image(frame), THUMBNAIL_PX))
    strips = ([found[key] for key in wanted if key[0] == i and key in found] for i in range(len(videos)))
    return [strip_uri(strip) if strip else None for strip in strips]
