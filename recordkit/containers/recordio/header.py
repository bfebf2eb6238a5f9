"""The header that the payload of an image record starts with: its labels and its id."""

from __future__ import annotations

import struct
from typing import NamedTuple

from recordkit.core.sample import Defect

HEADER = struct.Struct("<IfQQ")
"""flag, label, id, id2. A flag above 0 counts the float32 labels that follow."""


NO_HEADER = Defect("unparsable-record", "the payload is too short for its image header")

_new = tuple.__new__  # A third of the time that calling Packed takes.


class Packed(NamedTuple):
    """The payload of an image record."""

    labels: tuple[float, ...]
    is_vector: bool
    id: int
    body: bytes

    @property
    def is_range(self) -> bool:
        """Whether this is InsightFace's header or one of its identities: two labels and no image."""
        return len(self.labels) == 2 and not self.body


def unpack(payload: bytes) -> Packed | None:
    """None if the payload is too short for the header that it would start with."""
    if len(payload) < HEADER.size:
        return None
    flag, label, identifier, _ = HEADER.unpack_from(payload)
    start = HEADER.size + 4 * flag
    if start > len(payload):
        return None
    labels = struct.unpack_from(f"<{flag}f", payload, HEADER.size) if flag else (label,)
    return _new(Packed, (labels, flag > 0, identifier, payload[start:]))


def pack(label: float | list[float] | tuple[float, ...], identifier: int, body: bytes, id2: int = 0) -> bytes:
    if isinstance(label, (list, tuple)):
        return HEADER.pack(len(label), 0, identifier, id2) + struct.pack(f"<{len(label)}f", *label) + body
    return HEADER.pack(0, label, identifier, id2) + body


def with_id(payload: bytes, identifier: int) -> bytes:
    return payload[:8] + identifier.to_bytes(8, "little") + payload[16:]
