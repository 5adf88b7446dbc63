"""One module a command, each with ``add_to``. They import late, so that help comes at once."""

from action_mlp.cli._main import main

__all__ = ["main"]
