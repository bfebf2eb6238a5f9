"""The roles that a feature can have in a schema of images, and the keys that several schemas share."""

import hashlib

from recordkit.core.sample import Feature, Features, Kind

CORNERS = ("xmin", "ymin", "xmax", "ymax")
SCALARS = ("image", "name", "image_id", "number", "image_format", "width", "height")
"""The roles that have one value in a record."""
OBJECT_PREFIXES = ("image/object/", "objects/")
ONLY_CLASS = "object"
"""The class of the boxes in a table that has no column of classes."""
KEYPOINT = "image/object/keypoint/"
KINDS: dict[str, Kind] = {
    **dict.fromkeys(("image", "name", "image_id", "image_format", "label_name", "names", "view"), "bytes"),
    **dict.fromkeys(("width", "height", "number", "label", "labels", "crowd", "difficult", "truncated"), "int64"),
    **dict.fromkeys((*CORNERS, "yxyx", "area", "keypoint_x", "keypoint_y"), "float"),
    "whole_area": "int64",
    "visibility": "int64",
    "mask": "bytes",
    "points": "sequence",
    "numbers": "float",
}
"""The kind of each role that a key can have."""
SHA256_KEY = "image/key/sha256"
CHANNELS_KEY = "image/channels"
IMAGE_KEYS = {
    "image": "image/encoded",
    "name": "image/filename",
    "image_id": "image/source_id",
    "number": "image/image_id",
    "image_format": "image/format",
    "width": "image/width",
    "height": "image/height",
}
BOX_KEYS = {corner: f"image/object/bbox/{corner}" for corner in CORNERS}


def has_usual_keys(features: Features) -> bool:
    """Whether a record has its image or its boxes under the keys that TensorFlow's own converters use."""
    return IMAGE_KEYS["image"] in features or any(key in features for key in BOX_KEYS.values())


def sha256_feature(image: bytes) -> Feature:
    return Feature("bytes", [hashlib.sha256(image).hexdigest().encode()])
