"""`target="arrays"`: a record's features with their dtypes and shapes."""

from __future__ import annotations

from typing import Any

import numpy as np

from recordkit.containers.tfrecord.arrays import to_array
from recordkit.core.errors import RecordkitError
from recordkit.core.sample import Features
from recordkit.datasets.errors import values_checked
from recordkit.schemas.schema import Schema
from recordkit.specs.spec import Spec
from recordkit.typed.decode import decode_example, decode_feature
from recordkit.typed.description import BadValueError, TypedFeature


class Arrays:
    """Decodes by a spec or by TFDS's features.json, and else by what the first records suggest."""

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
