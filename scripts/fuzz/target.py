"""What a fuzz target is."""

import random
from collections.abc import Callable
from typing import NamedTuple


class Target(NamedTuple):
    run: Callable[[bytes], None]
    """Raises only if it has found a bug. Its name is the target's."""
    seeds: list[bytes]
    mutate: Callable[[bytes, random.Random], bytes] | None = None
    """Changes an input and keeps its syntax, which few changes to single bytes would."""
