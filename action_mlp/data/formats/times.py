"""Times and frame numbers as tables write them."""

import math
import re
import unicodedata

from action_mlp._util.errors import InputError

_TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,6}):)?((?:\d{1,10}(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d\d?)?)\s*s?")
TIMECODE = re.compile(r"(\d{1,2})[:;]([0-5]\d)[:;]([0-5]\d)([:;])(\d{2,3})")
_SECONDS_A_UNIT = {"ms": 1e-3, "min": 60.0}
_NTSC = 1000 / 1001
_TIMECODE_RATES = {"pal": 25.0, "pal50": 50.0, "ntsc": 30 * _NTSC}  # ELAN's, whatever the video's rate


def parse_seconds(text: str) -> float:
    """Read ``75.5``, ``75,5``, ``1:15.5`` or ``0:01:15.5``."""
    if match := _TIME.fullmatch(text.replace(",", ".")):
        hours, minutes, seconds = (float(part or 0) for part in match.groups())
        if not (match[2] and seconds >= 60) and not (match[1] and minutes >= 60):
            return 3600 * hours + 60 * minutes + seconds
    raise InputError(f"{text!r} is not a time; write seconds, mm:ss, h:mm:ss or a timecode hh:mm:ss:ff")


def parse_time(text: str, unit: str = "s", *, delimiter: str = "", fps: float | None = None) -> float:
    """A cell's time in seconds.

    Args:
        unit: What the column's title says. A cell with colons speaks for itself.
        delimiter: Spreadsheets that write decimal commas separate cells with something else.
        fps: The rate of a timecode.
    """
    text = re.sub(r"(?<=\d) (?=\d{3}\b)", "", unicodedata.normalize("NFKC", text))  # 1 500
    if match := TIMECODE.fullmatch(text):
        return _timecode_seconds(match, _TIMECODE_RATES.get(unit, fps), drops=unit == "ntsc")
    if match := re.fullmatch(r"([\d.,]+)\s*ms", text):
        text, unit = match[1], "ms"
    grouped = re.fullmatch(r"[1-9]\d{0,2}([.,])\d{3}", text)
    if grouped and (unit == "ms" or grouped[1] == delimiter):
        whole, rest = text.split(grouped[1])
        raise InputError(f"{text} is ambiguous; write {whole}.{rest}0 or {whole}{rest}")
    return parse_seconds(text) * (1 if ":" in text else _SECONDS_A_UNIT.get(unit, 1))


def _timecode_seconds(match: re.Match[str], fps: float | None, *, drops: bool) -> float:
    hours, minutes, seconds, frames = (int(match[i]) for i in (1, 2, 3, 5))
    minutes += 60 * hours
    if fps is None:  # the video is missing, and is reported as such
        return 60.0 * minutes + seconds + frames / 1000
    nominal = round(fps)
    if frames >= max(nominal, 1):
        raise InputError(f"the timecode {match[0]} counts more frames than the video's {fps:.4g} a second")
    drops = (drops or match[4] == ";") and nominal in (30, 60)
    if not drops and not math.isclose(fps, nominal * _NTSC, rel_tol=4e-4):
        return 60 * minutes + seconds + frames / fps
    # At 29.97 frames a second, a timecode counts frames; a drop-frame one skips some numbers to keep up.
    skipped = nominal // 15 * (minutes - minutes // 10) if drops else 0
    return ((60 * minutes + seconds) * nominal + frames - skipped) / (nominal * _NTSC)


def parse_frame(text: str) -> int:
    # Tables with gaps are often exported with 12.0 for 12. But 12.000 may mean twelve thousand.
    if match := re.fullmatch(r"(\d{1,9})(?:[.,]00?)?", text):
        return int(match[1])
    raise InputError(f"{text!r} is not a frame number; write a whole number without separators")


def parse_rate(text: str) -> float:
    """Read ``25``, ``29,97`` or ``30000/1001``."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d*)?|\.\d+)(?:/([1-9]\d{0,8}))?", text.replace(",", "."))
    if match and float(match[1]):
        return float(match[1]) / int(match[2] or 1)
    raise InputError(f"{text!r} is not a frame rate; write a number above 0")
