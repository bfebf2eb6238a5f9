"""What `diff` finds, and a list of it that takes little memory however long it grows."""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from recordkit.core.address import with_object
from recordkit.core.findings import EXAMPLES_PER_RULE, TemporaryBytes
from recordkit.core.sample import Location

KINDS = {
    "class-renamed": ("class", "renamed"),
    "added": ("record", "added"),
    "removed": ("record", "removed"),
    "unmatched": ("record", "without a sound partner, so perhaps lost in the damage"),
    "split": ("record", "moved to another split"),
    "picture": ("picture", "changed"),
    "relabelled": ("record", "relabelled"),
    "mask": ("class mask", "changed"),
    "feature": ("feature", "changed"),
    "object-added": ("object", "added"),
    "object-removed": ("object", "removed"),
    "object-moved": ("object", "moved"),
    "object-relabelled": ("object", "relabelled"),
    "object-changed": ("object", "changed otherwise"),
}
"""Each kind of change, in the order of the report, with the noun and the words that follow its count."""


class Change(msgspec.Struct, array_like=True, gc=False):
    """One difference between the inputs A and B."""

    kind: str
    what: str | None = None
    """What a summary counts it under, such as a class or a key. Without it, that is `before` and `after`."""
    before: Any = None
    after: Any = None
    a_box: int | None = None
    b_box: int | None = None
    a: Location | None = None
    b: Location | None = None
    count: int = 1
    """How many objects or records a class was renamed in."""

    def to_dict(self) -> dict[str, Any]:
        """The change as the JSON report has it."""
        return {
            "kind": self.kind,
            "a": _address(self.a, self.a_box),
            "b": _address(self.b, self.b_box),
            "name": (self.a and self.a.image) or (self.b and self.b.image),
            "what": self.what,
            "before": self.before,
            "after": self.after,
            "count": self.count,
        }


def _address(place: Location | None, box: int | None) -> str | None:
    return place and with_object(place.address or str(place), box)


class Changes(Sequence[dict[str, Any]]):
    """Every change of a run as the JSON report has it, with exact counts and the first examples of each kind."""

    def __init__(self) -> None:
        self.topics: dict[str, Counter[str]] = defaultdict(Counter)
        self.examples: dict[str, list[Change]] = defaultdict(list)
        self._spool, self._edges = TemporaryBytes(), array("q", [0])

    def append(self, change: Change) -> None:
        topic = f"{change.before} -> {change.after}" if change.what is None else change.what
        self.topics[change.kind][topic] += 1
        if len(examples := self.examples[change.kind]) < EXAMPLES_PER_RULE:
            examples.append(change)
        self._spool.append(msgspec.msgpack.encode(change))
        self._edges.append(self._spool.size)

    def all(self) -> Iterator[Change]:
        return map(self._load, range(len(self)))

    def __len__(self) -> int:
        return len(self._edges) - 1

    def __getitem__(self, index: Any) -> Any:
        wanted = range(len(self))[index]
        return self._load(wanted).to_dict() if isinstance(wanted, int) else [self[one] for one in wanted]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self)} changes>"

    def _load(self, index: int) -> Change:
        start, end = self._edges[index : index + 2]
        return msgspec.msgpack.decode(self._spool.read(start, end - start), type=Change)
