"""Label Studio's timeline labels: its JSON and JSON-MIN exports, and single tasks."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from action_mlp._util.errors import InputError
from action_mlp.data.formats.annotation import Annotation, Reading
from action_mlp.data.formats.elan import is_video
from action_mlp.data.formats.finding import Videos
from action_mlp.data.formats.list_files import at_place, tidy_name
from action_mlp.data.formats.times import parse_rate
from action_mlp.io.intervals import mean_rate

log = logging.getLogger(__name__)

_OWN_FPS = 24.0  # unless a project's Video tag has a frameRate


def read(path: Path, content: Any, reading: Reading, videos: Videos) -> Iterator[Annotation]:
    left_out: Counter[str] = Counter()
    for number, task in enumerate(content if isinstance(content, list) else [content], 1):
        place = f"{path}, task {number}"
        with at_place(place):
            try:
                rows = list(_task(path, place, task, reading, videos, left_out))
            except InputError:
                raise
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                raise InputError(
                    "expected a task of Label Studio, with a video and annotations whose results have ranges "
                    "and timelinelabels"
                ) from error
        yield from rows
    if left_out:
        log.warning("%s: left out %s", path, ", ".join(f"{count} {what}" for what, count in left_out.items()))


def _task(
    path: Path, place: str, task: Any, reading: Reading, videos: Videos, left_out: Counter[str]
) -> Iterator[Annotation]:
    # A webhook's message holds the task, and JSON-MIN has a task's data and results side by side.
    data = (task["task"] if isinstance(task.get("task"), dict) else task).get("data", task)
    regions = list(_regions(task, left_out) if data is not task else _flat_regions(task))
    if not regions:
        left_out["tasks without timeline labels"] += 1
        return
    config = task["project"].get("label_config") if isinstance(task.get("project"), dict) else None
    tag = config and re.search(r"<Video\b[^>]*>", config)
    settings = (
        {name.lower(): value for name, _, value in re.findall(r"""(\w+)=(["'])(.*?)\2""", tag[0])}
        if tag
        else {}
    )
    video = videos.find(path, *_names(_address(data, settings)), exported=True)
    fps = reading.label_fps or _rate(data, settings, video, videos)
    for tier, value in regions:
        for span in value["ranges"]:
            first, last = span["start"], span["end"]  # counted from 1, both included
            if not 0 <= first <= last < 1e9:
                raise InputError(f"the range from {first} to {last} must count up from 1")
            for label in value["timelinelabels"]:
                start_s, end_s = max(first - 1, 0) / fps, last / fps
                where = f"{place}, frames {first} to {last}"
                yield Annotation(where, video, tidy_name(label), start_s, end_s, tier=tidy_name(tier))


def _regions(task: Any, left_out: Counter[str]) -> Iterator[tuple[str, Any]]:
    """Of several people's annotations, the ground truth counts, or else the latest."""
    given = [task["annotation"]] if "annotation" in task else task["annotations"]
    done = [one for one in given if not one.get("was_cancelled")]
    if len(done) > 1:
        left_out["earlier annotations of the same tasks"] += len(done) - 1
    latest = sorted(done, key=lambda one: (bool(one.get("ground_truth")), one.get("updated_at") or ""))[-1:]
    for result in (result for one in latest for result in one["result"]):
        if result.get("value", {}).get("timelinelabels"):
            yield result.get("from_name", ""), result["value"]
        else:
            left_out[f"results without timeline labels ({result['type']})"] += 1


def _flat_regions(task: Any) -> Iterator[tuple[str, Any]]:
    for name, values in task.items():
        for value in values if isinstance(values, list) else ():
            if isinstance(value, dict) and "timelinelabels" in value:
                yield name, value


def _address(data: Any, settings: dict[str, str]) -> str:
    named = data.get(settings.get("value", "$video").lstrip("$"))
    found = [named] if named else [v for v in data.values() if isinstance(v, str) and is_video(_names(v)[0])]
    if len(found) != 1:
        raise InputError(f"its data must name one video, but they name {len(found)}")
    return str(found[0])


def _names(address: str) -> list[str]:
    """Local storage gives the path as a query, and an upload gets eight characters before its name."""
    parts = urlsplit(address)
    name = parse_qs(parts.query).get("d", [unquote(parts.path) if parts.scheme else address])[0]
    return [name, unquote(name), re.sub(r"(?<=/)[0-9a-f]{8}-(?=[^/]+$)", "", unquote(name))]


def _rate(data: Any, settings: dict[str, str], video: Path, videos: Videos) -> float:
    """Label Studio counts frames at the project's rate, whatever the video's."""
    if settings:
        stated = settings.get("framerate", str(_OWN_FPS))
        return parse_rate(str(data[stated[1:]]) if stated.startswith("$") else stated)
    if rates := [value for name, value in data.items() if re.fullmatch(r"(?i)fps|frame_?rate", name)]:
        return parse_rate(str(rates[0]))
    if (edges := videos.edges(video)) and abs(mean_rate(edges) - _OWN_FPS) < 0.01:
        return _OWN_FPS
    raise InputError(
        "the export does not say at what rate Label Studio counted frames. Add --label-fps with the "
        f"frameRate of the project's Video tag, or --label-fps {_OWN_FPS:g} if it has none"
    )
