"""Where the built-in configs are, and which pipeline has which part."""

import re
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds the configs inside the package; a checkout has them beside it.
CONF = str(_PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf")


def advice_on(part: str) -> str | None:
    """Which pipelines to choose for a group or stage, such as ``descriptor``, that the chosen one lacks."""
    defines = re.compile(rf"^(  - /)?{re.escape(part)}:", re.MULTILINE)
    files = sorted(Path(CONF).glob("pipeline/*.yaml"))
    found = [f"pipeline={path.stem}" for path in files if defines.search(path.read_text("utf-8"))]
    return f"the chosen pipeline has no {part}; use {' or '.join(found)}" if found else None
