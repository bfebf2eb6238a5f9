"""From payloads to the images and targets that Keras trains on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from recordkit.core.errors import UsageError
from recordkit.core.sample import Sample
from recordkit.datasets.shard_set import ShardSet
from recordkit.images.probe import ImageError, probe
from recordkit.schemas.roles import CORNERS, KINDS, SHA256_KEY
from recordkit.schemas.schema import FeatureSpec, Schema
from recordkit.tensorflow.library import tf
from recordkit.tensorflow.parsing import Parser, parser_for, schema_of_all

HeightAndWidth = tuple[int, int]
Tensors = dict[str, Any]

_FILES_PEEKED_AT, _RECORDS_PEEKED_AT = 4, 8
_PADDING = -1
_UNKNOWN = -1 << 62
_GREY_PNG_HEADERS = [b"\x08\x00", b"\x08\x04"]  # The bit depth and the colour type, without and with alpha.


def decoded(records: Any, shards: ShardSet, spec: Any, size: HeightAndWidth | None, batch_size: int | None) -> Any:
    schema = schema_of_all(shards)
    if schema.task in (None, "unlabelled"):
        parser = parser_for(shards, spec)
        may_have_labels = set(parser.features) - {*schema.keys.values(), SHA256_KEY}
        if schema.task is None or (parser.image_keys and may_have_labels):
            return _with_images_decoded(parser, records, shards.where, size, batch_size)
    samples = _first_samples(shards, schema)
    pairs = _Pairs(shards, schema, samples, size)
    parser = Parser({}) if spec is None else parser_for(shards, spec)
    parser.features |= pairs.features()
    dataset = records.map(lambda payload: pairs.make(parser.parse_one(payload)), tf.data.AUTOTUNE)
    if batch_size is None:
        return dataset
    if schema.is_detection:  # Images of several sizes are padded at the right and bottom, so no box moves.
        padding = 0.0, {"boxes": float(_PADDING), "labels": tf.constant(_PADDING, tf.int64)}
        return dataset.padded_batch(batch_size, padding_values=padding)
    if size is None and batch_size > 1 and len(set(filter(None, map(_size_of, samples)))) > 1:
        raise UsageError(f"the images of {shards.where} differ in size, so batches need one, as in size=(224, 224)")
    return dataset.batch(batch_size)


def _with_images_decoded(
    parser: Parser, records: Any, where: str, size: HeightAndWidth | None, batch_size: int | None
) -> Any:
    if not parser.image_keys:
        raise UsageError(
            f"no feature of {where} holds one image in each record, as a file or as raw pixels of a stated "
            "size. Leave out decode and size, and you get the features as they are."
        )

    def decode(payload: Any) -> Tensors:
        features = parser.parse_one(payload)
        return features | {key: _resized(_decoded_image(features[key]), size) for key in parser.image_keys}

    dataset = records.map(decode, tf.data.AUTOTUNE)
    return dataset if batch_size is None else dataset.ragged_batch(batch_size)


class _Pairs:
    """Makes `(image, target)` of a record's features, by the roles that its schema gives them."""

    def __init__(
        self, shards: ShardSet, schema: Schema, samples: Sequence[Sample], size: HeightAndWidth | None
    ) -> None:
        self._keys, self._size = schema.keys, size
        self._box_format = schema.contents.box_format
        self._size_keys = _raw_size_keys(schema, samples)
        corners = ("yxyx",) if "yxyx" in self._keys else CORNERS
        self._ids_of_names = _ids_of_names(shards, samples)
        of_boxes = (*corners, "names" if self._ids_of_names else "labels", *({"crowd"} & set(self._keys)))
        roles = {"classification": ("label",), "segmentation": ("mask",), "detection": of_boxes}
        self._target_roles: tuple[str, ...] = roles.get(str(schema.task), ())
        self._task = schema.task
        if absent := [role for role in self._target_roles if role not in self._keys]:
            raise UsageError(f"nothing tells which feature of {shards.where} holds the {absent[0]}; leave out decode")
        if any(sample.label is None and len(sample.vector or ()) > 1 for sample in samples):
            raise UsageError(f"the records of {shards.where} have several labels each; leave out decode and size")

    def features(self) -> dict[str, FeatureSpec]:
        """No feature has a default, since a missing label must not become a class."""
        features = {key: FeatureSpec("int64") for key in self._size_keys}
        features[self._keys["image"]] = FeatureSpec("bytes", ())
        shape = None if self._task == "detection" else ()
        return features | {self._keys[role]: FeatureSpec(KINDS[role], shape) for role in self._target_roles}

    def make(self, features: Tensors) -> Any:
        by_role = {role: features[key] for role, key in self._keys.items() if key in features}
        image = _resized(self._image(features), self._size)
        if self._task == "detection":
            return image, self._objects(by_role, image)
        if self._task == "segmentation":
            return image, self._mask(by_role["mask"])
        return (image, by_role["label"]) if self._task == "classification" else image

    def _image(self, features: Tensors) -> Any:
        data = features[self._keys["image"]]
        if not self._size_keys:
            return _decoded_image(data)
        sides = tf.concat([features[key] for key in self._size_keys], 0)[:2]
        pixels = tf.reshape(tf.io.decode_raw(data, tf.uint8), [sides[0], sides[1], -1])
        channels = tf.where(tf.shape(pixels)[2] >= 3, [0, 1, 2], [0, 0, 0])
        return tf.ensure_shape(tf.gather(pixels, channels, axis=2), [None, None, 3])

    def _mask(self, data: Any) -> Any:
        header = tf.strings.substr(data + b" " * 26, 24, 2)
        problem = "A class mask is no 8-bit grey PNG, so its class ids would be wrong. `recordkit audit` names it."
        with tf.control_dependencies([tf.Assert(tf.reduce_any(tf.equal(header, _GREY_PNG_HEADERS)), [problem])]):
            mask = tf.io.decode_png(data, channels=1)
        if self._size:
            mask = tf.image.resize(mask, self._size, "nearest")
        return tf.cast(mask[..., 0], tf.int32)

    def _as_fractions(self, boxes: Any, data: Any) -> Any:
        if self._box_format.endswith("YXYX"):
            boxes = tf.gather(boxes, [1, 0, 3, 2], axis=1)
        elif self._box_format == "XYWH":
            boxes = tf.concat([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], 1)
        if self._box_format.startswith("REL_"):
            return boxes
        return boxes / tf.cast(tf.gather(tf.shape(_decoded_image(data)), [1, 0, 1, 0]), tf.float32)

    def _objects(self, by_role: Tensors, image: Any) -> Tensors:
        if "yxyx" in by_role:
            boxes = self._as_fractions(tf.reshape(by_role["yxyx"], [-1, 4]), by_role["image"])
        else:
            boxes = tf.stack([by_role[corner] for corner in CORNERS], axis=1)
        labels = self._ids_of_names.lookup(by_role["names"]) if self._ids_of_names else by_role["labels"]
        is_sound = (tf.shape(boxes)[0] == tf.size(labels)) & tf.reduce_all(labels != _UNKNOWN)
        problem = "A record has not one known class for each box. `recordkit audit` names it."
        with tf.control_dependencies([tf.Assert(is_sound, [problem])]):
            target = {"boxes": boxes * tf.cast(tf.gather(tf.shape(image), [1, 0, 1, 0]), tf.float32), "labels": labels}
        if "crowd" not in by_role:
            return target
        # A record may have no flags at all.
        is_crowd = tf.concat([by_role["crowd"], tf.zeros_like(labels)], 0)[: tf.size(labels)] != 0
        return {key: tf.boolean_mask(values, ~is_crowd) for key, values in target.items()}


def _first_samples(shards: ShardSet, schema: Schema) -> list[Sample]:
    """A few records of a few files, to tell what the others will be like."""
    some = range(0, len(shards.files), -(-len(shards.files) // _FILES_PEEKED_AT))
    payloads = (payload for shard in some for payload in shards.files[shard].first_payloads(_RECORDS_PEEKED_AT))
    return [sample for payload in payloads if (sample := schema.decode(payload).sample)]


def _ids_of_names(shards: ShardSet, samples: Sequence[Sample]) -> Any:
    """A lookup table of the label map, if the boxes give their classes only by name. Else None."""
    objects = [thing for sample in samples for thing in sample.objects or ()]
    if not objects or any(thing.label is not None or not thing.name for thing in objects):
        return None
    if (label_map := shards.label_map(0)) is None:
        raise UsageError(f"{shards.where} gives classes only by name; put a label_map.pbtxt beside it")
    ids = label_map.ids
    pairs = tf.lookup.KeyValueTensorInitializer(list(ids), list(ids.values()), tf.string, tf.int64)
    return tf.lookup.StaticHashTable(pairs, _UNKNOWN)


def _raw_size_keys(schema: Schema, samples: Sequence[Sample]) -> tuple[str, ...]:
    """The features that begin with the height and the width, if the images are raw pixels."""
    if not any(sample.raw_shape for sample in samples):
        return ()
    layouts = [layout for layout in schema.contents.raw if layout.key == schema.keys["image"]]
    return layouts[0].size_keys if layouts else (schema.keys["height"], schema.keys["width"])


def _decoded_image(data: Any) -> Any:
    return tf.ensure_shape(tf.io.decode_image(data, channels=3, expand_animations=False), [None, None, 3])


def _resized(pixels: Any, size: HeightAndWidth | None) -> Any:
    if size is None:
        return tf.cast(pixels, tf.float32)
    return tf.clip_by_value(tf.image.resize(pixels, size, antialias=True), 0.0, 255.0)


def _size_of(sample: Sample) -> HeightAndWidth | None:
    if sample.raw_shape:
        return sample.raw_shape[:2]
    try:
        info = probe(sample.image or b"")
    except ImageError:
        return None
    return info.height, info.width
