"""What the entry points share: progress on standard error, and failures as one line."""

import logging
import re
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager

from action_mlp._util.errors import InputError

_NO_MEMORY = "error: out of memory. Use fewer workers, a smaller batch size, or smaller settings"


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
    except MemoryError:
        sys.exit(_NO_MEMORY)
    except BrokenExecutor:
        sys.exit(
            "error: a worker process died, perhaps for lack of memory. "
            "Finished clips are kept: run again, with fewer workers"
        )
    except RuntimeError as error:  # as which torch reports that, on every device
        if not re.search("out of memory|can't allocate memory", str(error)):
            raise
        sys.exit(_NO_MEMORY)
    except KeyboardInterrupt:
        logger.error("Interrupted")
        sys.exit(130)
    finally:
        logger.handlers = outer
        logger.setLevel(level)
        logger.propagate = propagate
