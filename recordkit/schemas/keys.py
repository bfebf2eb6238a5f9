"""The schemas that recordkit knows: which key holds what, and how each is recognised."""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import dataclass, field, replace

from recordkit.core.sample import Features, Kind
from recordkit.images.content import image_as_text
from recordkit.images.probe import recognise as recognise_image

CORNERS = ("xmin", "ymin", "xmax", "ymax")
OBJECT_PREFIXES = ("image/object/", "objects/")
KEYPOINT = "image/object/keypoint/"

KINDS: dict[str, Kind] = {
    **dict.fromkeys(("image", "name", "image_id", "image_format", "label_name", "names", "view"), "bytes"),
    **dict.fromkeys(("width", "height", "number", "label", "labels", "crowd", "difficult", "truncated"), "int64"),
    **dict.fromkeys((*CORNERS, "yxyx", "area", "keypoint_x", "keypoint_y"), "float"),
    "whole_area": "int64",
    "visibility": "int64",
    "mask": "bytes",
}
"""The kind of each role that a key can have."""


@dataclass(frozen=True)
class Schema:
    name: str
    keys: dict[str, str] = field(default_factory=dict, compare=False)
    """By role."""
    is_detection: bool = False
    first_label: int = 0

    @property
    def has_images(self) -> bool:
        return self.name not in ("example", "sequence", "raw")

    @property
    def is_recordio(self) -> bool:
        return self.name.startswith("recordio")

    @functools.cached_property
    def fields(self) -> tuple[tuple[str, str, Kind], ...]:
        return tuple((role, key, KINDS[role]) for role, key in self.keys.items())


_IMAGE = {
    "image": "image/encoded",
    "name": "image/filename",
    "image_id": "image/source_id",
    "number": "image/image_id",
    "image_format": "image/format",
    "width": "image/width",
    "height": "image/height",
}
_BOXES = _IMAGE | {corner: f"image/object/bbox/{corner}" for corner in CORNERS}
_TFDS_IMAGE = {"image": "image", "name": "image/filename", "number": "image/id"}

ODAPI = Schema(
    "odapi",
    _BOXES
    | {
        "labels": "image/object/class/label",
        "names": "image/object/class/text",
        "crowd": "image/object/is_crowd",
        "area": "image/object/area",
        "difficult": "image/object/difficult",
        "truncated": "image/object/truncated",
        "view": "image/object/view",
        "mask": "image/object/mask",
        "keypoint_x": KEYPOINT + "x",
        "keypoint_y": KEYPOINT + "y",
        "visibility": KEYPOINT + "visibility",
    },
    is_detection=True,
    first_label=1,
)
SLIM = Schema(
    "slim",
    _BOXES
    | {
        "labels": "image/object/bbox/label",
        "names": "image/object/bbox/label_text",
        "difficult": "image/object/bbox/difficult",
        "truncated": "image/object/bbox/truncated",
    },
    is_detection=True,
    first_label=1,
)
TFDS = Schema(
    "tfds",
    _TFDS_IMAGE
    | {"yxyx": "objects/bbox", "labels": "objects/label", "crowd": "objects/is_crowd", "whole_area": "objects/area"},
    is_detection=True,
)
CLASSIFICATION = Schema("classification", _IMAGE | {"label": "image/class/label", "label_name": "image/class/text"})
TFDS_CLASSIFICATION = Schema("tfds-classification", _TFDS_IMAGE | {"label": "label"})
IMAGES = Schema("images", _IMAGE)
EXAMPLE = Schema("example")
SEQUENCE = Schema("sequence")
RECORDIO = Schema("recordio")
RECORDIO_DETECTION = replace(RECORDIO, name="recordio-detection", is_detection=True)
RECORDIO_REGRESSION = Schema("recordio-regression")
"""Its labels are no classes."""
RAW = Schema("raw")
"""A .rec whose records have no image header."""

_USUAL_IMAGE_KEYS = ("image", "image_raw", "img", "img_raw", "image_bytes")
_USUAL_LABEL_KEYS = ("label", "class", "target")
_BOX_KEYS = frozenset(_BOXES[corner] for corner in CORNERS)


def recognise(features: Features) -> Schema:
    """The schema that one record shows. A detection record without its box keys shows only IMAGES."""
    if "image/encoded" in features or not _BOX_KEYS.isdisjoint(features):
        return _recognise_image_keys(features)
    if "image" in features and "objects/bbox" in features:
        return TFDS
    for key in _USUAL_IMAGE_KEYS:
        kind, values = features.get(key, (None, []))
        # The same keys often hold raw pixels, which are no image file.
        if kind == "bytes" and len(values) == 1 and (recognise_image(values[0]) or image_as_text(values[0])):
            labels = [name for name in _USUAL_LABEL_KEYS if name in features and features[name].kind == "int64"]
            if not labels:
                return Schema("other-images", {"image": key})
            roles = {"image": key, "label": labels[0]}
            return (
                TFDS_CLASSIFICATION
                if roles.items() <= TFDS_CLASSIFICATION.keys.items()
                else Schema("other-classification", roles)
            )
    return SEQUENCE if any(feature.kind == "sequence" for feature in features.values()) else EXAMPLE


def near_misses(keys: Counter[str]) -> dict[str, str]:
    """Keys that were probably meant to be a detection key which some records lack, and that key."""

    def essence(key: str) -> str:
        words = key.lower().replace("_", "").replace("-", "").replace(".", "/").split("/")
        last = "".join(word.removesuffix("s") for word in words if word not in ("image", "images", "object", "objects"))
        return last.replace("bboxe", "").replace("bbox", "").replace("box", "").replace("classe", "clas")

    wanted = [ODAPI.keys[role] for role in ("image", *CORNERS, "labels", "names")]
    absent = {essence(key): key for key in wanted if keys[key] < max(keys.values(), default=0)}
    known = {*ODAPI.keys.values(), *SLIM.keys.values(), *TFDS.keys.values(), *CLASSIFICATION.keys.values()}
    return {key: absent[essence(key)] for key in sorted(keys) if key not in known and essence(key) in absent}


def _recognise_image_keys(features: Features) -> Schema:
    if ODAPI.keys["labels"] in features or ODAPI.keys["names"] in features:
        return ODAPI
    if CLASSIFICATION.keys["label"] in features and SLIM.keys["difficult"] not in features:
        return CLASSIFICATION  # Slim's ImageNet has box keys too, and they are empty for most images.
    if SLIM.keys["labels"] in features:
        return SLIM
    return IMAGES if _BOX_KEYS.isdisjoint(features) else ODAPI
