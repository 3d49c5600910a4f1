"""Loading libraries is most of what a process costs before it does any work."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Imports make many objects and no garbage, so the collector is spared them, now and later."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's would spin, and never be used.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
