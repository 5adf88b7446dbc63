"""Finding the modules that hold a user's own stages."""

import sys
from pathlib import Path


def find_modules_in(folder: Path) -> None:
    """Installed packages still come first. Worker processes inherit the search path."""
    if (entry := str(folder.absolute())) not in sys.path:
        sys.path.append(entry)
