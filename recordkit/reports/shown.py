"""A record that somebody wants to look at."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from recordkit.core.sample import Defect, Features, Location, Sample
from recordkit.schemas.batch import Origin


class ShownRecord(NamedTuple):
    place: Location
    sample: Sample
    origin: Origin
    features: Features | None = None
    class_names: Mapping[int, str] = {}
    payload: bytes | None = None
    """The record's bytes. They are given only if no schema can decode them."""
    faults: tuple[Defect, ...] = ()
    """What the rules found in it."""
    is_damaged: bool = False
    """Whether it is a stretch of its file that holds no sound record. The sample's one defect says why."""

    def known_name(self, label: int | None, name: str | None = None) -> str | None:
        return name or (None if label is None else self.class_names.get(label))

    def class_name(self, label: int | None, name: str | None = None) -> str:
        """The name of a class, or else its id."""
        return self.known_name(label, name) or ("" if label is None else str(label))


def describe_fault(fault: Defect) -> str:
    return f"{fault.rule}{'' if fault.box is None else f', box {fault.box}'}: {fault.message}"
