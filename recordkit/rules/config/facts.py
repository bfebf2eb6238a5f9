"""What a trainer's configuration has to agree with, gathered for each shard."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from recordkit.core.sample import ClassKey, Features, Kind, Location
from recordkit.core.text import plural, text_of, whole_number

ATTRIBUTE = "image/object/attribute/"


@dataclass
class Occurrences:
    """How many records have some peculiarity, and the first of them."""

    count: int = 0
    first: Location | None = None

    def note(self, place: Location) -> None:
        self.count += 1
        self.first = self.first or place

    def add(self, later: Occurrences, first_record: int) -> None:
        self.count += later.count
        self.first = self.first or (later.first and later.first.renumbered(first_record))

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        return f"{plural(self.count, 'record')}, such as {self.first}"


@dataclass
class Facts:
    """What a config is compared with: facts about one shard, or about all that one input of the trainer reads."""

    records: int = 0
    patterns: set[str] = field(default_factory=set)
    """For each series, the pattern that matches its shards."""
    label_maps: set[str] = field(default_factory=set)
    """Where the label map beside the shards is."""
    splits: set[str | None] = field(default_factory=set)
    tasks: set[str | None] = field(default_factory=set)
    compressions: set[str | None] = field(default_factory=set)
    classes: set[ClassKey] = field(default_factory=set)
    most_boxes: int = 0
    fullest: Location | None = None
    """The first record that has `most_boxes`."""
    mask_kinds: set[Kind] = field(default_factory=set)
    keypoints: set[int] = field(default_factory=set)
    """How many points an object has."""
    additional_channels: set[int] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    source_ids: set[int] = field(default_factory=set)
    without_masks: Occurrences = field(default_factory=Occurrences)
    without_numeric_id: Occurrences = field(default_factory=Occurrences)
    sequences: Occurrences = field(default_factory=Occurrences)

    def add(self, other: Facts, first_record: int = 0) -> None:
        self.records += other.records
        if other.fullest and other.most_boxes > self.most_boxes:
            self.most_boxes, self.fullest = other.most_boxes, other.fullest.renumbered(first_record)
        for name, values in vars(other).items():
            if isinstance(values, set):
                getattr(self, name).update(values)
            elif isinstance(values, Occurrences):
                getattr(self, name).add(values, first_record)

    def observe(self, place: Location, boxes: int, features: Features) -> None:
        if boxes > self.most_boxes:
            self.most_boxes, self.fullest = boxes, place
        masks, points = features.get("image/object/mask"), features.get("image/object/keypoint/x")
        if masks and masks.kind and masks.values:
            self.mask_kinds.add(masks.kind)
        elif boxes:
            self.without_masks.note(place)
        if boxes:
            self.keypoints.add(len(points.values) // boxes if points else 0)
        channels = features.get("image/additional_channels/encoded")
        self.additional_channels.add(len(channels.values) if channels else 0)
        self.attributes.update(key.removeprefix(ATTRIBUTE) for key in features if key.startswith(ATTRIBUTE))
        if any(feature.kind == "sequence" for feature in features.values()):
            self.sequences.note(place)
        source_id = features.get("image/source_id")
        text = text_of(source_id.values[0]) if source_id and source_id.kind == "bytes" and source_id.values else None
        if (number := whole_number(text and text.strip().removeprefix("-"))) is not None:
            self.source_ids.add(number)
        elif text != "":  # Model Garden makes up an id for an empty one.
            self.without_numeric_id.note(place)


def total_of(parts: Iterable[Facts]) -> Facts:
    total = Facts()
    for facts in parts:
        total.add(facts)
    return total
