"""The `features.json` of TensorFlow Datasets, in both its forms.

Today a node has `pythonClassName` and one key for its content, as protobuf writes JSON. In older files it has `type`
and `content`, and the content is either such a message or a plain dict with other spellings.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from recordkit import storage
from recordkit.core.errors import errors_about
from recordkit.core.limits import MAX_NESTING
from recordkit.core.text import numbered_lines, quoted
from recordkit.typed.description import BOX_FORMATS, Description, Encoding, Level, Shape, TypedFeature

FILE_NAME = "features.json"
MAX_FEATURES = 100_000

CLASSES = {
    "FeaturesDict": ("features_dict", "featuresDict"),
    "Sequence": ("sequence_feature", "sequence"),
    "Dataset": ("dataset_feature", "sequence"),
    "Tensor": ("tensor_feature", "tensor"),
    "Scalar": ("scalar", "tensor"),
    "Image": ("image_feature", "image"),
    "LabeledImage": ("labeled_image", "image"),
    "Translation": ("translation_feature", "translation"),
    "TranslationVariableLanguages": ("translation_feature", "translation"),
    "ClassLabel": ("class_label_feature", "classLabel"),
    "BBoxFeature": ("bounding_boxes", "boundingBox"),
    "Text": ("text_feature", "text"),
    "Audio": ("audio_feature", "audio"),
    "Video": ("video_feature", "video"),
}
"""The module of each class, and the key of its content."""
ENCODINGS: dict[str, Encoding] = {"none": "plain", "bytes": "raw", "zlib": "zlib"}

_CONTENT_OF_CLASS = {name: key.lower() for name, (_, key) in CLASSES.items()}
_DTYPE_SPELLINGS = {"object": "string", "str": "string", "bytes": "string", "bool_": "bool"}


def read(folder: str) -> Description:
    """The description in a folder, with the names of its classes. Raises RecordkitError, which names the file."""
    path, present = storage.join(folder, FILE_NAME), set(storage.list_folder(folder))
    with errors_about(path):
        try:
            description = parse(json.loads(storage.read_text(path)))
        except RecursionError:
            raise ValueError(f"it is nested deeper than the limit of {MAX_NESTING}") from None
    for key, feature in description.features.items():
        if feature.classes is not None and (name := names_file(feature)) in present:
            lines = numbered_lines(storage.read_text(storage.join(folder, name)))
            description.features[key] = replace(feature, class_names=tuple(line for _, line in lines))
    return description


def names_file(feature: TypedFeature) -> str:
    """The name of the file that lists a feature's classes."""
    return "-".join(name.replace("/", ".") for name in feature.path or [feature.key]) + ".labels.txt"


def parse(document: Any) -> Description:
    """Raises ValueError, which names the feature at fault."""
    description = Description({}, undescribed={})
    _add(description, document, (), (), 0)
    return description


def _add(description: Description, node: Any, path: tuple[str, ...], levels: tuple[Level, ...], depth: int) -> None:
    key = "/".join(path)
    if depth > MAX_NESTING:
        raise ValueError(f"it is nested deeper than the limit of {MAX_NESTING}")
    if len(description.features) > MAX_FEATURES:
        raise ValueError(f"it has more features than the limit of {MAX_FEATURES:,}")
    children: Mapping[str, Any] = {}
    try:
        class_name, kind, content = open_node(node)
        if kind == "featuresdict":
            children = dict(content["features"].items())
        elif kind == "sequence":
            length, inner = int(content.get("length") or -1), content["feature"]
            level = Level(key, None if length == -1 else length, "dataset" if class_name == "Dataset" else "sequence")
        elif kind == "translation":
            if content.get("variablelanguagesperexample") or class_name == "TranslationVariableLanguages":
                levels, content = (*levels, Level(key)), {"languages": ["language", "translation"]}
            children = {name: {"text": {}} for name in content["languages"]}
        elif kind is None:
            description.undescribed[key] = f"its class {quoted(class_name)} is not one of TensorFlow Datasets"
        else:
            leaf = _leaf(TypedFeature(key, "string", levels=levels, path=path), kind, content).validated()
            lengths = [level.length for level in levels] if len(levels) < 2 else [None]
            if leaf.encoding == "plain" and [*lengths, *leaf.shape].count(None) > 1:
                description.undescribed[key] = "a plain list cannot tell the sizes of two dimensions that vary"
            else:
                description.features[key] = leaf
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        cause = error if type(error) is ValueError else "it does not have the form that TensorFlow Datasets writes"
        raise ValueError(f"feature {quoted(key, 200)}: {cause}" if key else str(cause)) from None
    if kind == "sequence":
        _add(description, inner, path, (*levels, level), depth + 1)
    for name, child in children.items():
        _add(description, child, (*path, str(name)), levels, depth + 1)


def open_node(node: Any) -> tuple[str, str | None, dict[str, Any]]:
    """A node's class, the kind of its content if that is known, and the content, with its keys in one spelling."""
    fields = _respelled(node)
    class_name = str(fields.get("pythonclassname") or fields.get("type") or "").rpartition(".")[2]
    for known in _CONTENT_OF_CLASS.values():
        if known in fields:
            return class_name, known, {"features": {}} | _respelled(fields[known])
    content = fields["jsonfeature"]["json"] if "jsonfeature" in fields else fields["content"]
    content = json.loads(content) if isinstance(content, str) else content
    kind = _CONTENT_OF_CLASS.get(class_name)
    if kind == "featuresdict" and not fields.get("protocls") and all("type" in child for child in content.values()):
        content = {"features": content}
    return class_name, kind, _respelled(content) if kind else {}


def _respelled(fields: Any) -> dict[str, Any]:
    return {name.replace("_", "").lower(): value for name, value in fields.items()}


def _leaf(feature: TypedFeature, kind: str, content: dict[str, Any]) -> TypedFeature:
    if kind == "text":
        is_tokens = content.get("useencoder")
        return replace(feature, dtype="int64", shape=(None,)) if is_tokens else replace(feature, encoding="text")
    if kind == "classlabel":
        classes = max(int(content.get("numclasses") or 0), 0)
        # The unlabelled examples of a test split have the label -1.
        return replace(feature, dtype="int64", classes=classes, minimum=-1, maximum=classes - 1 if classes else None)
    if kind == "boundingbox":
        if (box_format := content.get("bboxformat") or BOX_FORMATS[0]) not in BOX_FORMATS:
            raise ValueError(f"the box format {quoted(box_format)} is none of {', '.join(BOX_FORMATS)}")
        return replace(feature, dtype="float32", shape=(4,), box_format=box_format)
    dtype = content["dtype"] if kind == "tensor" else content.get("dtype") or ("int64" if kind == "audio" else "uint8")
    feature = replace(feature, dtype=_DTYPE_SPELLINGS.get(dtype, str(dtype)), shape=_shape(content.get("shape")))
    if kind in ("image", "video"):
        return _image(feature, content, is_video=kind == "video")
    if (encoding := ENCODINGS.get((content.get("encoding") or "none").lower())) is None:
        raise ValueError(f"the encoding {quoted(content['encoding'])} is none of {', '.join(ENCODINGS)}")
    if content.get("lazydecode"):  # The sound's file is stored, and only a WAV file can be decoded here.
        if content.get("fileformat") != "wav":
            return replace(feature, dtype="string", shape=())
        encoding = "wav"
    minimum, maximum = _bound(content.get("minimum")), _bound(content.get("maximum"))
    return replace(
        feature,
        encoding=encoding,
        optional=bool(content.get("optional")),
        minimum=minimum,
        maximum=maximum,
        sample_rate=int(content.get("samplerate") or 0) or None,
    )


def _image(feature: TypedFeature, content: dict[str, Any], is_video: bool) -> TypedFeature:
    shape, levels = feature.shape, feature.levels
    if is_video:
        shape, levels = shape[1:], (*levels, Level(feature.key, shape[0] if shape else None))
    classes = None
    if "label" in content or "labels" in content:
        labels = content.get("labels") or _respelled(content.get("label") or {}).get("numclasses") or 0
        classes = len(labels) if isinstance(labels, list) else int(labels)
    return replace(
        feature,
        encoding="image",
        shape=shape or (None, None, 3),
        levels=levels,
        classes=classes,
        image_format=content.get("encodingformat") or None,
        is_mask=classes is not None or bool(content.get("usecolormap")),
    )


def _bound(stated: Any) -> float | None:
    if stated is None or not math.isfinite(number := float(stated)):
        return None
    return int(number) if number.is_integer() and abs(number) < 1 << 53 else number


def _shape(stated: Any) -> Shape:
    sizes = stated.get("dimensions", ()) if isinstance(stated, dict) else stated or ()
    return tuple(None if size is None or int(size) == -1 else int(size) for size in sizes)
