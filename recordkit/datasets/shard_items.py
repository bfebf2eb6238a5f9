"""From the payloads of shards to items."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from recordkit import storage
from recordkit.containers.tfrecord.arrays import parse_to_arrays, to_array
from recordkit.core.errors import RecordkitError, UsageError
from recordkit.core.sample import Defect, Features, Object, Sample
from recordkit.datasets.errors import parsed, values_checked
from recordkit.datasets.items import DICT_TARGETS, ItemOptions, Items, Transforms
from recordkit.datasets.keyed_pair import with_features
from recordkit.datasets.shard_set import ShardSet
from recordkit.schemas.recognition import decode
from recordkit.schemas.schema import Schema
from recordkit.specs.spec import Spec
from recordkit.specs.spec import read as read_spec
from recordkit.typed.decode import decode_example, decode_feature
from recordkit.typed.description import BadValueError, TypedFeature

GivenSpec = storage.PathLike | Mapping[str, Any] | None

_RECORDS_PEEKED_AT = 200


class ShardItems(Items):
    def __init__(self, shards: ShardSet, options: ItemOptions, transforms: Transforms, spec: GivenSpec) -> None:
        if spec is not None and options.target != "arrays":
            raise UsageError("a spec tells how to decode values, so it needs target='arrays'")
        kinds = {
            (schema.is_detection, schema.task == "segmentation", schema.first_label, "label" in schema.keys): schema
            for schema in shards.schemas
        }
        if len(kinds) > 1 and options.target not in DICT_TARGETS:
            names = " and ".join(schema.name for schema in kinds.values())
            raise UsageError(f"{shards.where} mix the schemas {names}; load them apart, or with target='features'")
        self._shards, stated = shards, None if spec is None else read_spec(spec)
        self._arrays = [Arrays(schema, stated) for schema in shards.schemas] if options.target == "arrays" else []
        self._first_objects: Sequence[Object] | None = None
        super().__init__(options, transforms, shards.schemas[0], shards.where)

    def of_payload(self, shard: int, payload: bytes | Defect, position: int) -> Any:
        """The item of one record, before any transform. Raises UnusableError."""
        if self.target == "arrays":
            return self._arrays[shard].of(parsed(payload))
        if self.target == "features":
            return parsed(payload, parse_to_arrays)
        pair = self.make(self.sample(shard, payload), position)
        return with_features(pair, parse_to_arrays(cast(bytes, payload))) if self.keeps_features else pair

    def sample(self, shard: int, payload: bytes | Defect) -> Sample:
        """Objects that give their classes by name alone get their ids from the label map beside the shard."""
        if isinstance(payload, Defect):
            return Sample(defects=(payload,))
        sample = decode(payload, self._shards.schemas[shard])[0] or Sample()
        if sample.objects and sample.objects[0].label is None and (label_map := self._shards.label_map(shard)):
            for thing in sample.objects:
                thing.label = label_map.ids.get(thing.name or "")
        return sample

    def _usual_objects(self) -> Sequence[Object]:
        if self._first_objects is None:
            samples = (self.sample(0, payload) for payload in self._shards.files[0].first_payloads(_RECORDS_PEEKED_AT))
            self._first_objects = next((sample.objects for sample in samples if sample.objects), [])
        return self._first_objects


class Arrays:
    """`target="arrays"`: decodes by a spec or by TFDS's features.json, and else by what the first records suggest."""

    def __init__(self, schema: Schema, spec: Spec | None) -> None:
        self._contents = contents = schema.contents
        if contents.unread and not spec:
            raise RecordkitError(f"target='arrays' needs a spec, because this is unknown: {contents.unread[0]}")
        self._stated = spec.description if spec else contents.description
        self._required = [key for key, expected in spec.features.items() if expected.required] if spec else []
        images = filter(None, map(schema.keys.get, ("image", "mask")))
        self._inferred = {key: TypedFeature(key, "uint8", (None, None, None), "image") for key in images}
        self._inferred |= contents.inferred.features if contents.inferred else {}
        self._is_tfds = not spec and self._stated is not None

    def of(self, features: Features) -> dict[str, Any]:
        """Raises UnusableError."""
        stated = self._stated.features if self._stated else {}
        with values_checked():
            if absent := [key for key in self._required if key not in features]:
                raise BadValueError(f"there is no {absent[0]}", "missing-feature")
            # Only TFDS has a value for an optional feature that is absent.
            keys = None if self._is_tfds else [key for key in stated if key in features or not stated[key].optional]
            item = decode_example(self._stated, features, keys) if self._stated else {}
            used = {key for feature in stated.values() for key in feature.stored_keys}
            return item | {key: self._unstated(key, features) for key in features if key not in used}

    def _unstated(self, key: str, features: Features) -> Any:
        for layout in self._contents.raw:
            if layout.key == key and (shape := layout.shape(features)):
                return np.frombuffer(features[key].values[0], np.uint8).reshape(shape).copy()
        if key in self._contents.may_be_empty and features[key].values == [b""]:
            return None
        if key in self._inferred and not any(layout.key == key for layout in self._contents.raw):
            return decode_feature(self._inferred[key], features)
        return to_array(features[key])
