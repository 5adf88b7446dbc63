"""Writes reference.md from the packages' exported names: ``python -m docs.make_reference``."""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from textwrap import dedent
from types import FunctionType
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "reference.md"

_METHODS = FunctionType | classmethod | staticmethod
_SECTION = re.compile(
    r"^(Args|Attributes|Returns|Yields|Raises|Examples?):\n((?:(?: {4}.*)?(?:\n|$))+)", re.MULTILINE
)


def public_names() -> dict[str, dict[str, Any]]:
    """By package. A name that several export is listed under the first."""
    stubs = sorted((ROOT / "action_mlp").rglob("__init__.pyi"), key=lambda stub: stub.parent.parts)
    found: dict[str, dict[str, Any]] = {}
    for package in (import_module(".".join(stub.parent.relative_to(ROOT).parts)) for stub in stubs):
        earlier = [item for names in found.values() for item in names.values()]
        own = {name: item for name in package.__all__ if (item := getattr(package, name)) not in earlier}
        if own := {name: item for name, item in own.items() if callable(item)}:
            found[package.__name__] = own
    return found


def reference() -> str:
    names = public_names()
    parts = [
        "# API reference",
        "`make reference` writes this page from the docstrings. The tests run its examples.",
    ]
    parts += [
        "\n".join(
            f"- `{package}`: " + ", ".join(f"[{name}](#{name.lower()})" for name in own)
            for package, own in names.items()
        )
    ]
    for package, own in names.items():
        parts += [f"## `{package}`", _markdown(import_module(package).__doc__)]
        for name, item in own.items():
            parts += [f"### {name}", *_described(name, item)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _described(name: str, item: Any) -> Iterator[str]:
    yield f"```text\n{name}{_signature(item)}\n```"
    yield _markdown(item.__doc__)
    for method, function in vars(item).items() if inspect.isclass(item) else ():
        if not method.startswith("_") and isinstance(function, _METHODS) and function.__doc__:
            yield f"**`{method}{_signature(getattr(item, method))}`**"
            yield _markdown(function.__doc__)


def _signature(item: Any) -> str:
    """Without annotations, whose text differs between versions of Python."""
    function = item.__init__ if inspect.isclass(item) else item
    if not getattr(function, "__module__", "").startswith("action_mlp"):
        return ""
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters if p.name != "self"]))


def _markdown(docstring: str | None) -> str:
    def section(match: re.Match[str]) -> str:
        title, body = match[1], dedent(match[2]).strip()
        if title.startswith("Example"):
            return f"```pycon\n{body}\n```\n\n"
        items = [" ".join(item.split()) for item in re.split(r"\n(?=\S)", body)]
        if title in ("Returns", "Yields"):
            return f"{title}: {' '.join(items)}\n\n"
        lines = (re.sub(r"^(\w+):", r"`\1`:", item) for item in items)
        return f"{title}:\n\n" + "".join(f"- {line}\n" for line in lines) + "\n"

    text = re.sub(r":\w+:`~?", "`", inspect.cleandoc(docstring or "")).replace("``", "`")
    return _SECTION.sub(section, text).strip()


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
