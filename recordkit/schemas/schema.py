"""What a schema is: one way to lay out an example in a record's payload."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from recordkit.containers import recordio
from recordkit.containers.files import Format
from recordkit.core.sample import Features, Kind, Sample
from recordkit.layout.labelmap import LabelMap
from recordkit.schemas.contents import Contents

Task = Literal["detection", "classification", "segmentation", "regression", "unlabelled"]
"""What the labels of a set of images are for."""
CLASS_TASKS = ("detection", "classification", "segmentation")

KeypointNames = Mapping[str, Sequence[str]]
"""The names of each class's keypoints. All lists have one length, and that under "" serves the unlisted classes."""


class FeatureSpec(NamedTuple):
    """How a trainer parses one feature."""

    kind: Kind
    shape: tuple[int, ...] | None = None
    """None for a list of any length, and () for a single value."""
    default: Any = None
    """What an absent feature of a fixed shape is taken to be. None makes it required."""


class Decoded(NamedTuple):
    sample: Sample | None
    """None for a record that is no example, such as InsightFace's header."""
    features: Features | None
    schema: Schema
    """The one that the record was read by."""


class Change(NamedTuple):
    """What a job made of a decoded record, for `Schema.edit` to carry back into its payload."""

    before: Sample
    after: Sample
    kept: Sequence[int]
    """The position in `before` of each object of `after`."""


class WrittenFacts(NamedTuple):
    """What a trainer's config must know of the records that were written."""

    classes: int
    has_masks: bool
    """Whether every box has an instance mask."""
    are_all_jpeg: bool


TrainerConfigs = dict[str, dict[str, object]]
"""By trainer, the value of each field."""


class Schema:
    """To add one, subclass this or `KeyedSchema` in a file of its own, and enter it in `schemas.catalog.SCHEMAS`."""

    name: str
    format: Format = "tfrecord"
    task: Task | None = None
    """None if the records hold no image."""
    first_label = 0
    """The id of the first class."""
    lowest_expected_label: int | None = None
    """The lowest id whose absence is a gap, where that is not `first_label`."""
    keys: Mapping[str, str] = {}
    """The feature key of each role, such as "image" or "xmin"."""
    object_keys: frozenset[str] = frozenset()
    """The lists with a value for each object, where the usual prefixes do not tell them."""
    classes: LabelMap | None = None
    """If the file itself lists them."""
    contents = Contents()
    """What is known of one file's Examples beyond their keys."""
    is_parsed = True
    """False if nothing is known of the payloads, so that only their framing can be checked."""
    unexamined = ""
    """A sentence about what such records hold that no rule looks at."""
    note = ""
    """What a report says once about such files."""
    is_guessed = False
    """Whether only the first records of a file suggest that every record has an image."""
    is_loaded_as_features = False
    """Whether a dataset gives the dict of features, and not an image and its target, unless it is asked to."""
    is_writable = False
    """Whether `--schema` offers it, for which `encode` must work."""
    is_usual = False
    """Whether data of its task is written in it unless `--schema` names another."""
    is_miswritten = False
    """Whether no trainer reads such records, so that a conversion writes them anew instead of copying them."""
    shard_suffix = ".tfrecord"

    @property
    def has_images(self) -> bool:
        return self.task is not None

    @property
    def is_detection(self) -> bool:
        return self.task == "detection"

    @property
    def class_key(self) -> str | None:
        """The feature that holds the class ids of the objects, or else that of the image."""
        return self.keys.get("labels") or self.keys.get("label")

    @property
    def key_of_classes(self) -> str:
        """The feature for which TFDS lists the names of the classes. That may be a mask."""
        return self.class_key or self.keys.get("mask", "")

    def recognise(self, features: Features) -> Schema | None:
        """This schema, perhaps fitted to the record's own keys, if one Example shows it."""
        return None

    def recognise_pack(self, first_records: Sequence[recordio.Packed | None]) -> bool:
        """Whether the first records of a .rec show this schema. None stands for one without an image header."""
        return False

    def decode(self, payload: bytes) -> Decoded:
        """What does not fit the schema becomes a defect of the sample, never an exception."""
        return Decoded(Sample(), None, self)

    def encode(self, sample: Sample, keypoint_names: KeypointNames) -> bytes:
        """The payload for a sample whose boxes are fractions and whose masks are PNG images."""
        raise NotImplementedError

    def edit(self, payload: bytes, features: Features | None, change: Change) -> bytes:
        """The payload with the change made, and all that the sample does not show left as it is."""
        return payload

    def feature_spec(self) -> dict[str, FeatureSpec]:
        """How to parse each feature, by its key. It is empty if the schema does not say which a record has."""
        return {}

    def trainer_configs(self, written: WrittenFacts) -> TrainerConfigs:
        """The values that the trainers which read this schema need in their configs."""
        return {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and (self.name, self.keys) == (other.name, other.keys)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<schema {self.name}>"
