"""Users' text, made safe to write."""

import re

_FORMULA = re.compile(r"(?!-\d+\Z)'*(\s*[=+@-]|\t)")  # a negative class number is none


def printable(text: str) -> str:
    """A file name that is not UTF-8 cannot be written as it is; its odd bytes become escapes."""
    return text.encode(errors="backslashreplace").decode()


def as_text(value: object) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    text = "" if value is None else printable(str(value))
    text = text.replace("\r", "\\r")  # csv would leave it unquoted, and it would start a row
    return f"'{text}" if _FORMULA.match(text) else text


def from_text(cell: str) -> str:
    """Undo :func:`as_text`'s apostrophe."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell
