"""What `diff` adds to the index: hashes by which records are matched, and each record's labels in a temporary file."""

from __future__ import annotations

import functools
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from recordkit.core.findings import Located, TemporaryBytes
from recordkit.core.sample import Box, Defect, Features, Outline, Sample, Size
from recordkit.core.text import quoted, text_of, valid_unicode
from recordkit.engine.details import frame_of
from recordkit.engine.index_scan import Row
from recordkit.images.masks import is_blank
from recordkit.rules.boxes.geometry import as_fractions
from recordkit.rules.dataset.fingerprints import hash_of
from recordkit.schemas.batch import Origin, Record
from recordkit.schemas.roles import CHANNELS_KEY, SHA256_KEY
from recordkit.schemas.schema import Schema

PICTURES, BOXES, CLASSES, CLASS_MASKS = "pictures", "boxes", "classes of whole images", "class masks"
MASKS, KEYPOINTS, CROWDS = "masks", "keypoints", "crowd flags"
FLAGS = (CROWDS, "difficult flags", "truncated flags", "poses")
VECTOR = "further labels"
_UNREADABLE = {
    *("unparsable-record", "record-too-large", "missing-feature", "wrong-type", "length-mismatch"),
    "annotation-unreadable",
}
_HASHES = ("content", "digest", "name", "stem", "shape", "size")
_LONGEST_VALUE = 24  # Bytes. A longer value of a feature is known by its hash.
_IDENTIFIER = re.compile(r"(?i)(?:^|[/_.])(?:u?u?id|guid|key|name|filename|file_?path)$")
_pack = msgspec.msgpack.Encoder().encode


class Thing(msgspec.Struct, array_like=True, gc=False):
    """An object without its class, which the index has."""

    box: Box
    has_class: bool
    flags: tuple[Any, ...]
    """In the order of FLAGS."""
    mask: Outline | bytes | None
    keypoints: list[float] | None


class Facts(msgspec.Struct, array_like=True, gc=False):
    """All that is compared of a record, but for its picture and its classes."""

    frame: Size | None = None
    in_pixels: bool = False
    objects: list[Thing] | None = None
    class_mask: bytes | None = None
    features: dict[int, bytes | int] = {}
    """By the hash of each key, its packed values or their hash."""


unpack = msgspec.msgpack.Decoder(tuple[str | None, Facts]).decode
NOTHING = _pack((None, Facts()))


def hash_of_features(features: dict[int, bytes | int]) -> int:
    return hash_of(_pack(sorted(features.items())))


class FactColumns:
    """The columns are hashes of a record's picture or features ("content"), of its `Facts` ("digest"), of its name
    with and without folders ("name", "stem") and of its rounded boxes ("shape"). 0 says nothing."""

    def __init__(self) -> None:
        self.rows = 0
        self.held: Counter[str | int] = Counter()
        """What the records can state, such as MASKS or the hash of a key, and how often they do."""
        self.keys: dict[int, str] = {}
        self.damage: list[tuple[int, Located]] = []
        self._columns: dict[str, array[int]] = defaultdict(functools.partial(array, "Q"))
        self._spool = TemporaryBytes()

    def add(self, origin: Origin, rows: Sequence[Row]) -> None:
        hashes, packed = [], bytearray()
        for row, (place, record) in enumerate(rows, self.rows):
            if not isinstance(record, Record):
                self.damage += [(row, (place, record))] if record else []
                hashes.append((0,) * len(_HASHES))
                continue
            sample = record.sample
            if sample.defects:
                self.damage += [(row, (place, defect)) for defect in sample.defects if is_unreadable(defect)]
            if sample.label is not None and not (sample.name or record.features) and len(sample.vector or ()) < 2:
                hashes.append((hash_of(sample.image or b""), 0, 0, 0, 0, 0))  # The usual record of a pack.
                continue
            of_record, blob = self._describe(record, origin)
            hashes.append(of_record)
            packed += blob
        if origin.task and (pictures := sum(1 for of_record in hashes if of_record[0])):
            self.held[PICTURES] += pictures
        if origin.task == "classification":
            self.held[CLASSES] += len(rows)
        for name, values in zip(_HASHES, zip(*hashes, strict=True), strict=False):
            self._extend(name, array("Q", values) if any(values) else None)
        self._spool.append(packed)
        self.rows += len(rows)

    def merge(self, other: FactColumns, first_record: int) -> None:
        for name, values in other._columns.items():
            self._extend(name, values)
        self.damage += [(self.rows + row, (p.renumbered(first_record), d)) for row, (p, d) in other.damage]
        self._spool.append(other._spool.read(0, other._spool.size))
        self.held.update(other.held)
        self.keys |= other.keys
        self.rows += other.rows

    def __getitem__(self, name: str) -> NDArray[np.uint64]:
        if name not in self._columns:
            return np.broadcast_to(np.uint64(0), self.rows)
        if len(self._columns[name]) < self.rows:
            self._extend(name, array("Q"))
        return np.frombuffer(self._columns[name], np.uint64)

    def packed(self, row: int) -> bytes:
        """A record's name and its `Facts`, for `unpack`."""
        start, end = self._edges[row : row + 2].tolist()
        return self._spool.read(start, end - start) if end > start else NOTHING

    @functools.cached_property
    def _edges(self) -> NDArray[np.int64]:
        edges = np.zeros(self.rows + 1, np.int64)
        if "size" in self._columns:
            self["size"].cumsum(out=edges[1:].view(np.uint64))
        return edges

    def _extend(self, name: str, values: array[int] | None) -> None:
        """A column of zeros takes no memory."""
        if values is not None:
            self._columns[name].frombytes(bytes(8 * (self.rows - len(self._columns[name]))))
            self._columns[name] += values

    def _describe(self, record: Record, origin: Origin) -> tuple[tuple[int, ...], bytes]:
        sample, facts, shape = record.sample, Facts(features=self._features(record, origin)), 0
        if origin.task:
            content, name = hash_of(sample.image or b""), sample.name and valid_unicode(sample.name)
            path = re.sub(r"\.\w{1,5}$", "", (name or "").replace("\\", "/"))
            stem = path.rpartition("/")[2]
            if name or sample.objects or sample.class_mask:
                facts.frame = frame_of(sample, origin.file is None)
                facts.frame = facts.frame if max(facts.frame or [0]) < 1 << 31 else None
            if origin.task == "detection":
                facts.in_pixels, facts.objects = sample.in_pixels, self._things(record, origin)
                shape = _shape(sample, facts.frame)
            if sample.class_mask is not None:
                facts.class_mask = sample.class_mask
                self.held[CLASS_MASKS] += 1
        else:
            content = hash_of(record.payload or b"") if record.features is None else hash_of_features(facts.features)
            names = _identifiers(record.features or {})
            name, path, stem = ", ".join(names) or None, "\n".join(names), "".join(names[:1])
        body = _pack(facts)
        blob = _pack((name, msgspec.Raw(body)))
        return (content, hash_of(body), hash_of(path.encode()), hash_of(stem.encode()), shape, len(blob)), blob

    def _features(self, record: Record, origin: Origin) -> dict[int, bytes | int]:
        """Those that the schema does not read. One without a kind is as good as absent."""
        known, vector = _known_keys(record.schema) if origin.task else (), record.sample.vector
        values = {key: own.values for key, own in (record.features or {}).items() if own.kind and key not in known}
        if vector and record.features is None and origin.task != "detection":
            values |= {VECTOR: rest} if (rest := array("f", vector[record.sample.label is not None :]).tolist()) else {}
        features = {}
        for key, own in sorted(values.items()):
            number, packed = hash_of(key.encode()), _pack(own)
            features[number], self.keys[number] = packed if len(packed) <= _LONGEST_VALUE else hash_of(packed), key
        self.held.update(features.keys())
        return features

    def _things(self, record: Record, origin: Origin) -> list[Thing]:
        things, held = [], self.held
        if origin.source == "coco" or (record.schema and record.schema.keys.get("crowd") in (record.features or ())):
            held[CROWDS] += 0
        for thing in record.sample.objects or ():
            pose = valid_unicode(thing.view) if thing.view and thing.view.lower() != "unspecified" else None
            flags = (thing.crowd or None, thing.difficult, thing.truncated, pose)
            mask = None if isinstance(thing.mask, Outline) and is_blank(thing.mask) else thing.mask
            points = thing.keypoints if thing.keypoints and any(thing.keypoints[2::3]) else None
            for name, value in zip((*FLAGS, MASKS, KEYPOINTS), (*flags, mask, points), strict=True):
                if value is not None:
                    held[name] += bool(value)
            things.append(Thing(thing.box, (thing.label, thing.name) != (None, None), flags, mask, points))
        held[BOXES] += len(things)
        return things


def is_unreadable(defect: Defect) -> bool:
    """Whether a fault hides what the data holds. Other faults are compared like any data."""
    return defect.rule in _UNREADABLE and defect.severity != "warning"


@functools.lru_cache(maxsize=64)
def _known_keys(schema: Schema | None) -> frozenset[str]:
    """What a sample shows, and what only follows from the picture."""
    keys = [*schema.keys.values(), *schema.feature_spec()] if schema else []
    return frozenset([*keys, SHA256_KEY, CHANNELS_KEY, "image/colorspace"])


def _shape(sample: Sample, frame: Size | None) -> int:
    boxes = sorted([round(value * 1000, 0) + 0.0 for value in box] for box in as_fractions(sample, frame))
    return hash_of(_pack(boxes)) if boxes else 0


def _identifiers(features: Features) -> list[str]:
    """An Example's name is in the features that are called like one, such as `id`. The shortest key comes first."""
    values = ((key, features[key].values) for key in _identifying(tuple(features)) if features[key].kind != "sequence")
    single = ((key, own[0]) for key, own in values if len(own) == 1)
    return [f"{key} {quoted(text_of(own) if isinstance(own, bytes) else own, 300)}" for key, own in single]


@functools.lru_cache(maxsize=64)
def _identifying(keys: tuple[str, ...]) -> list[str]:
    return sorted(filter(_IDENTIFIER.search, keys), key=lambda key: (len(key), key))
