"""Records as the rows of Parquet files: the Example that each row is made of, and what its columns must hold."""

from __future__ import annotations

import functools
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from recordkit import storage
from recordkit.containers import tfrecord
from recordkit.containers.columns import IMAGE, OBJECTS, PATH, Field, Row
from recordkit.containers.tfrecord.encoding import serialize
from recordkit.core.errors import UsageError
from recordkit.core.sample import Defect, Feature, Features, Kind, StoredFile
from recordkit.core.text import quoted, valid_unicode
from recordkit.schemas.batch import Batch
from recordkit.schemas.roles import OBJECT_PREFIXES
from recordkit.specs.profile import is_image
from recordkit.targets.files.coco_annotations import annotations_of
from recordkit.targets.payloads import ATTRIBUTES, DETAILS, carried_features, unknown_features, unwritten
from recordkit.targets.records.spool import Places
from recordkit.targets.records.writer import Contents
from recordkit.targets.shards.framing import ExampleWriter
from recordkit.targets.stream import MendedRecord, Stream

LABEL, MASK, CATEGORY = "label", "mask", OBJECTS + "category"
OUR_COLUMNS = {
    IMAGE: Field("bytes", is_image=True),
    IMAGE + PATH: Field("bytes", is_text=True),
    MASK: Field("bytes", is_image=True),
    **dict.fromkeys(("image_id", "width", "height"), Field("int64")),
    OBJECTS + "bbox": Field("float", 2),
    CATEGORY: Field("int64", 1),
    OBJECTS + "area": Field("float", 1),
    **{OBJECTS + flag: Field("int64", 1) for flag in ("iscrowd", "difficult", "truncated")},
    **{OBJECTS + text: Field("bytes", 1, is_text=True) for text in ("view", "segmentation")},
    OBJECTS + "keypoints": Field("float", 2),
}
"""Those for an image and its labels, in their order. LABEL is not here, since its type follows the data."""
_BEFORE, _AFTER = bytes(tfrecord.HEADER_SIZE), bytes(tfrecord.FRAME_SIZE - tfrecord.HEADER_SIZE)
_HEAD = struct.Struct("<IIIq")
"""Of a spooled row: the sizes of its Example and its image, and where the image lies unless it follows."""
_SMALLEST_FETCHED_IMAGE = 4096
_MOST_OPEN_FILES = 128


@dataclass(frozen=True)
class RowWriter(ExampleWriter):
    """It spools Examples, which become columns once all of them are known and in order."""

    task: str | None
    input_number: int | None
    """Set if the input is a shard from which the images can be fetched again, so that they need no spooling."""

    def encode(self, mended: MendedRecord, stream: Stream, seen: Contents) -> bytes | None:
        if self.task is None:
            _note_features(mended.record.features or {}, seen)
            return self.kept(mended, stream, seen)
        if mended.sample.image is None:  # Under keys that were only guessed, that is no error so far.
            stream.refuse(Defect("missing-feature", "it has no image, unlike the other records"))
            return None
        features = self._features(mended, stream)
        seen.columns |= {key: OUR_COLUMNS[key] for key in features if key not in seen.columns and key != LABEL}
        others = {LABEL: features[LABEL]} if LABEL in features else {}
        for key, feature in carried_features(mended).items():
            # A name of ours must mean the same in every row.
            is_taken = key in OUR_COLUMNS and (self.task == "detection" or key.startswith(IMAGE) or key in features)
            others[key + "_" * (is_taken or key in others)] = feature
        _note_features(others, seen)
        seen.unwritten.update(set(unwritten(mended, DETAILS)).difference(unknown_features(mended)))
        if mended.is_scaled:
            seen.unscaled.update(unknown_features(mended))
        del features[IMAGE]
        labels, image, payload = serialize(features | others), mended.sample.image, mended.record.payload or b""
        start = (
            payload.find(image[:32]) if self.input_number is not None and len(image) >= _SMALLEST_FETCHED_IMAGE else -1
        )
        if start < 0 or not payload.startswith(image, start):
            return b"".join([_HEAD.pack(len(labels), len(image), 0, -1), labels, image])
        seen.unspooled += len(image)
        offset = (mended.record.place.offset or 0) + tfrecord.HEADER_SIZE + start
        return _HEAD.pack(len(labels), len(image), self.input_number, offset) + labels

    def _features(self, mended: MendedRecord, stream: Stream) -> Features:
        sample = mended.sample
        features = {IMAGE: Feature("bytes", [sample.image])}
        if sample.name:
            features[IMAGE + PATH] = Feature("bytes", [valid_unicode(sample.name).encode()])
        if self.task == "segmentation":
            features[MASK] = Feature("bytes", [sample.class_mask])
        elif self.task == "classification":
            labels = [sample.label] if sample.label is not None else [int(label) for label in sample.vector or [-1]]
            features[LABEL] = Feature("int64", labels)
        elif self.task == "regression":
            features[LABEL] = Feature("float", sample.vector or [])
        elif self.task == "detection":
            numbers = {"image_id": self.source_id(mended, stream), "width": mended.size[0], "height": mended.size[1]}
            features |= {key: Feature("int64", [value]) for key, value in numbers.items() if value is not None}
            things = sample.objects or ()
            flags = [name for name in ATTRIBUTES if any(getattr(thing, name) is not None for thing in things)]
            features |= _objects(
                [{**fields, "category": key[0]} for key, fields in annotations_of(mended, stream)], flags
            )
        return features

    def note_batch(self, batch: Batch, seen: Contents) -> None:
        for column in batch.table.columns:
            for part in column.steps or [column]:
                kind = None if part.kind == "sequence" else part.kind
                depth = 2 if column.kind == "sequence" else int((part.lengths != 1).any())
                _note(seen, column.key, kind, depth, part.values.tolist() if kind == "bytes" else ())

    def frame(self, payload: bytes, key: int | None, label: int | None, seen: Contents) -> bytes:
        """Examples without images get a frame as long as TFRecord's, so as to be cut out like those in a shard."""
        return payload if self.task else b"".join([_BEFORE, payload, _AFTER])


def rows_at(places: Places, inputs: Sequence[StoredFile], has_images: bool) -> Iterator[list[Row]]:
    """What `RowWriter` has spooled, some rows at a time."""
    reader = functools.lru_cache(_MOST_OPEN_FILES)(lambda number: storage.RangeReader(inputs[number]))
    start, stop = len(_BEFORE), -len(_AFTER)
    for frames in places.read():
        if not has_images:
            yield [(frame[start:stop], b"") for frame in frames]
        for frame in frames if has_images else ():
            size, image_size, number, offset = _HEAD.unpack_from(frame)
            end = _HEAD.size + size
            yield [(frame[_HEAD.size : end], frame[end:] if offset < 0 else reader(number).read(offset, image_size))]


def _objects(annotations: Sequence[dict[str, Any]], attributes: Sequence[str]) -> Features:
    """COCO's annotations as a struct of lists. A segmentation is JSON, since polygons and run lengths share no type."""
    columns: dict[str, list[Any]] = {
        name: [entry[name] for entry in annotations] for name in ("bbox", "category", "area", "iscrowd")
    }
    if any("segmentation" in entry for entry in annotations):
        columns["segmentation"] = [msgspec.json.encode(entry.get("segmentation", [])) for entry in annotations]
    if any("keypoints" in entry for entry in annotations):
        columns["keypoints"] = [entry.get("keypoints", []) for entry in annotations]
    for name in attributes:
        values = [entry.get("attributes", {}).get(name) for entry in annotations]
        columns[name] = [(value or "").encode() if name == "view" else int(bool(value)) for value in values]
    features = {}
    for name, values in columns.items():
        field = OUR_COLUMNS[OBJECTS + name]
        steps = [Feature(field.kind, step) for step in values] if field.depth == 2 else None
        features[OBJECTS + name] = Feature(field.kind, values) if steps is None else Feature("sequence", steps)
    return features


def _note_features(features: Features, seen: Contents) -> None:
    for key, feature in features.items():
        for kind, values in (feature.values or [(None, ())]) if feature.kind == "sequence" else [feature]:
            depth = 2 if feature.kind == "sequence" else int(len(values) != 1 or key.startswith(OBJECT_PREFIXES))
            _note(seen, key, kind, depth, values)


def _note(seen: Contents, key: str, kind: Kind | None, depth: int, values: Sequence[Any]) -> None:
    known = seen.columns.get(key)
    may_be = known if known and known.kind else Field(kind, is_text=True, is_image=True)
    is_text = kind == "bytes" and may_be.is_text and _is_text(values)
    are_images = kind == "bytes" and may_be.is_image and all(map(is_image, values))
    field = Field(kind, depth if kind or depth == 2 else 0, is_text, are_images, kind is None and depth < 2)
    if field != known:
        join_field(seen.columns, key, field)


def _is_text(values: Sequence[bytes]) -> bool:
    try:
        return "\0" not in b"\n".join(values).decode()
    except UnicodeDecodeError:
        return False


def join_field(fields: dict[str, Field], key: str, field: Field) -> None:
    try:
        fields[key] = fields.get(key, field).joined(field)
    except ValueError as error:
        raise UsageError(
            f"the feature {quoted(key)} {error}, and a column has one type. `recordkit audit` names the odd records, "
            "and --exclude leaves out those in its JSON report"
        ) from None
