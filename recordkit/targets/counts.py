"""What a job that writes has kept and lost."""

from __future__ import annotations

from collections import Counter

import msgspec

from recordkit.core.findings import Finding
from recordkit.core.sample import Location
from recordkit.rules.shared_faults import SharedDefect


class Counts(msgspec.Struct):
    records: int = 0
    """How many records were read. `boxes` counts the boxes in them."""
    boxes: int = 0
    written: int = 0
    boxes_written: int = 0
    most_boxes: int = 0
    lost: int = 0
    """Refusals that count against --max-loss."""
    dropped: int = 0
    small: int = 0
    """The objects that --min-box-size left out."""
    hints: dict[str, int] = {}
    """Evidence for the diagnoses."""
    packed_boxes: bytearray = msgspec.field(default_factory=bytearray)
    """More of it: what `AllBoxes` keeps."""
    examined: dict[str, int] = {}
    """How many records each rule examined, by the rule's name."""
    undecoded: dict[str, int] = {}
    """What each rule that needs pixels would have examined, where images were not decoded."""
    findings: list[Finding] = []
    shared: list[tuple[Location, SharedDefect]] = []
    """The warnings about written records that the driver makes one finding of, if most have them."""

    def add(self, other: Counts) -> None:
        """Count a piece in the whole. Its findings go to the report, and not here."""
        for name in ("records", "boxes", "written", "boxes_written", "lost", "dropped", "small"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.most_boxes = max(self.most_boxes, other.most_boxes)
        self.hints = dict(Counter(self.hints) + Counter(other.hints))
        self.examined = dict(Counter(self.examined) + Counter(other.examined))
        self.undecoded = dict(Counter(self.undecoded) + Counter(other.undecoded))
