"""InsightFace's layout of a pack.

The images have the keys 1 to N, sorted by identity. Key 0 is a header, and the keys after N are one record for each
identity. These records hold no image, and two labels that give a range of keys.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from recordkit.containers.cache import Int64s
from recordkit.core.numbers import FLOAT32_EXACT


def is_header(labels: Sequence[float]) -> bool:
    """Whether the two labels of a record 0 without an image can be those of InsightFace's header."""
    return 1 <= labels[0] < 1 << 53


def header_slack(key: float) -> int:
    """How far float32 may have moved a key that a label holds."""
    return 0 if key < FLOAT32_EXACT else int(np.spacing(np.float32(key)))


def keys_by_position(count: int, ranges: dict[int, tuple[float, ...]]) -> Int64s:
    """Keys by position; but in an InsightFace pack, 0 for the header, then the images, then the identities."""
    first_identity = np.float32(count - len(ranges) + 1)
    rank = np.ones(count, np.int8)
    if headers := [position for position, labels in ranges.items() if labels[0] == first_identity]:
        rank[list(ranges)] = 2
        rank[headers[0]] = 0
    return np.argsort(np.argsort(rank, kind="stable"))
