"""What the entry points share: progress on standard error, and failures as one line."""

import logging
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager

from action_mlp._util.errors import InputError


@contextmanager
def reporting() -> Iterator[None]:
    logger, handler = logging.getLogger("action_mlp"), logging.StreamHandler()
    level, propagate = logger.level, logger.propagate
    outer, logger.handlers = logger.handlers, [handler]
    logger.setLevel(logging.INFO)
    logger.propagate = False  # Hydra's root handler would repeat each line
    try:
        yield
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except BrokenExecutor:
        sys.exit(
            "error: a worker process died, perhaps for lack of memory. "
            "Finished clips are kept: run again, with fewer workers"
        )
    except KeyboardInterrupt:
        logger.error("Interrupted")
        sys.exit(130)
    finally:
        logger.handlers = outer
        logger.setLevel(level)
        logger.propagate = propagate
