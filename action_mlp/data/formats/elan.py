"""ELAN's own files (``.eaf``)."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from action_mlp._util.errors import InputError
from action_mlp.data.formats.annotation import Annotation, Reading
from action_mlp.data.formats.columns import renamed
from action_mlp.data.formats.finding import Videos
from action_mlp.data.formats.list_files import at_place, read_bytes, tidy_name
from action_mlp.io.video import VIDEO_SUFFIXES

log = logging.getLogger(__name__)

_DEEPEST = 50  # tiers that depend on each other


def read(path: Path, reading: Reading, videos: Videos) -> Iterator[Annotation]:
    root = _parsed(path)
    with at_place(f"{path}, HEADER"):
        video, origin_ms = _video(path, root, videos)
    spans, rows = _Spans(path, root), []
    for tier in root.iterfind("TIER"):
        for element in tier.iterfind("ANNOTATION/*"):
            place = f"{path}, annotation {element.get('ANNOTATION_ID')} of the tier {tier.get('TIER_ID')}"
            with at_place(place):
                start_ms, end_ms = spans.of(element)
                if end_ms < start_ms:
                    raise InputError("it ends before it begins")
            rows.append(
                Annotation(
                    place,
                    video,
                    tidy_name(element.findtext("ANNOTATION_VALUE", "")),
                    max(start_ms + origin_ms, 0) / 1000,
                    max(end_ms + origin_ms, 0) / 1000,
                    tier=tidy_name(tier.get("TIER_ID", "")),
                    subject=tidy_name(tier.get("PARTICIPANT", "")),
                )
            )
    return with_labels(rows, reading)


def with_labels(rows: Sequence[Annotation], reading: Reading) -> Iterator[Annotation]:
    """A tier whose annotations are all empty stands for one behaviour, as all do if the user says so."""
    by_tier = renamed(["tier"], reading.columns).get(0) == "label"
    worded = set() if by_tier else {row.tier for row in rows if row.label}
    rows = [row if row.tier in worded else replace(row, label=row.tier) for row in rows]
    if empty := [row.place for row in rows if not row.label]:
        log.warning("Left out %d empty annotations, such as %s", len(empty), empty[0])
    return (row for row in rows if row.label)


def video_names(urls: Iterable[str]) -> list[str]:
    """The paths in media addresses. ELAN escapes some of them and not others."""
    paths = [re.sub(r"^[a-z]+://(?:localhost)?", "", url, flags=re.IGNORECASE) for url in urls]
    return list(dict.fromkeys(name for path in paths for name in (path, unquote(path)) if name))


def is_video(url: str) -> bool:
    return Path(url).suffix.lower() in VIDEO_SUFFIXES


def _parsed(path: Path) -> Element:
    try:
        root: Element = fromstring(read_bytes(path), forbid_dtd=True)
    except DefusedXmlException as error:
        raise InputError(f"{path}: has a DOCTYPE or entities, which ELAN never writes") from error
    except (ParseError, LookupError, UnicodeError) as error:
        raise InputError(f"{path}: is not well-formed XML ({error})") from error
    if root.tag != "ANNOTATION_DOCUMENT":
        raise InputError(f"{path}: is no ELAN file; its outermost element is {root.tag}")
    return root


def _video(path: Path, root: Element, videos: Videos) -> tuple[Path, float]:
    """The first linked video, and the time in it at which the annotations' clock starts."""
    if (header := root.find("HEADER")) is not None and header.get(
        "TIME_UNITS", "milliseconds"
    ) != "milliseconds":
        raise InputError(f"its times are in {header.get('TIME_UNITS')}; only milliseconds are read")
    linked = [
        media
        for media in root.iterfind("HEADER/MEDIA_DESCRIPTOR")
        if media.get("MIME_TYPE", "").startswith("video") or is_video(media.get("MEDIA_URL", ""))
    ]
    if not linked:
        return videos.find(path, path.stem, exported=True), 0
    names = video_names(linked[0].get(name, "") for name in ("MEDIA_URL", "RELATIVE_MEDIA_URL"))
    video = videos.find(path, *(names or [path.stem]), exported=True)
    if len(linked) > 1:
        log.warning("%s: links %d videos, of which the first is used: %s", path, len(linked), video.name)
    return video, _milliseconds(linked[0].get("TIME_ORIGIN", "0"))


def _milliseconds(text: str) -> float:
    if not re.fullmatch(r"\s*-?\d{1,12}\s*", text):
        raise InputError(f"{text!r} is not a whole number of milliseconds")
    return float(text)


class _Spans:
    """Annotations' times. Parts that have none share their parent's equally, as ELAN shows them."""

    def __init__(self, path: Path, root: Element) -> None:
        self.slots: dict[str | None, float] = {}
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT[@TIME_VALUE]"):
            with at_place(f"{path}, time slot {slot.get('TIME_SLOT_ID')}"):
                self.slots[slot.get("TIME_SLOT_ID")] = _milliseconds(slot.attrib["TIME_VALUE"])
        self.by_id = {element.get("ANNOTATION_ID"): element for element in root.iterfind("TIER/ANNOTATION/*")}
        self.shares: dict[Element, tuple[int, int]] = {}  # which of how many parts of its parent
        for tier in root.iterfind("TIER"):
            self._align(tier.findall("ANNOTATION/ALIGNABLE_ANNOTATION"))
            children = defaultdict(list)
            for element in tier.iterfind("ANNOTATION/REF_ANNOTATION"):
                children[element.get("ANNOTATION_REF")].append(element)
            for parts in children.values():
                self.shares |= {part: (i, len(parts)) for i, part in enumerate(_in_order(parts))}

    def _align(self, elements: Sequence[Element]) -> None:
        following = {element.get("TIME_SLOT_REF1"): element.get("TIME_SLOT_REF2") for element in elements}
        for first in [slot for slot in following if slot in self.slots]:
            chain = [following.pop(first)]
            while chain[-1] not in self.slots and chain[-1] in following:
                chain.append(following.pop(chain[-1]))
            if chain[-1] in self.slots:
                step = (self.slots[chain[-1]] - self.slots[first]) / len(chain)
                self.slots |= {slot: self.slots[first] + i * step for i, slot in enumerate(chain[:-1], 1)}

    def of(self, element: Element, depth: int = 0) -> tuple[float, float]:
        if element not in self.shares:
            slots = [element.get(f"TIME_SLOT_REF{side}") for side in (1, 2)]
            if lacking := [slot for slot in slots if slot not in self.slots]:
                raise InputError(f"its time slot {lacking[0]} is missing or has no time")
            return self.slots[slots[0]], self.slots[slots[1]]
        parent = self.by_id.get(element.get("ANNOTATION_REF"))
        if parent is None or depth > _DEEPEST:
            raise InputError(f"it refers to {element.get('ANNOTATION_REF')}, which is missing or has no time")
        (start, end), (i, count) = self.of(parent, depth + 1), self.shares[element]
        return start + (end - start) * i / count, start + (end - start) * (i + 1) / count


def _in_order(parts: Sequence[Element]) -> Sequence[Element]:
    after = {part.get("PREVIOUS_ANNOTATION"): part for part in parts}
    chain: list[Element] = []
    while (part := after.pop(chain[-1].get("ANNOTATION_ID") if chain else None, None)) is not None:
        chain.append(part)
    return chain if len(chain) == len(parts) else parts
