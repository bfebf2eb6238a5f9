"""The values that each trainer's config needs for the shards that were written."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from recordkit.images.class_masks import IGNORED
from recordkit.schemas.classification import CLASSIFICATION
from recordkit.schemas.odapi import ODAPI
from recordkit.schemas.schema import Schema
from recordkit.schemas.segmentation import SEGMENTATION
from recordkit.schemas.slim import SLIM
from recordkit.targets.shards.writer import PieceContents

Configs = dict[str, dict[str, object]]
"""By trainer, the value of each field."""


def _detection(classes: int, seen: Sequence[PieceContents]) -> Configs:
    odapi: dict[str, object] = {"num_classes": classes}
    garden: dict[str, object] = {"num_classes": classes + 1}  # It counts the background.
    if any(piece.has_masks for piece in seen) and not any(piece.lacks_masks for piece in seen):
        odapi |= {"load_instance_masks": True, "mask_type": "PNG_MASKS"}
        garden |= {"include_mask": True}
    return {"Object Detection API": odapi, "Model Garden": garden}


def _classification(classes: int, seen: Sequence[PieceContents]) -> Configs:
    has_others = any(name.lower() not in ("jpeg", "jpg") for piece in seen for name in piece.formats)
    return {"Model Garden": {"num_classes": classes} | ({"decode_jpeg_only": False} if has_others else {})}


def _segmentation(classes: int, seen: Sequence[PieceContents]) -> Configs:
    return {"Model Garden and DeepLab": {"num_classes": classes, "ignore_label": IGNORED}}


_CONFIGS: Mapping[Schema, Callable[[int, Sequence[PieceContents]], Configs]] = {
    ODAPI: _detection,
    SLIM: lambda classes, seen: {"TF-Slim SSD": {"num_classes": classes + 1}},
    CLASSIFICATION: _classification,
    SEGMENTATION: _segmentation,
}


def trainer_configs(schema: Schema, classes: int | None, seen: Sequence[PieceContents]) -> Configs:
    return _CONFIGS[schema](classes, seen) if classes and schema in _CONFIGS else {}


def as_text(config: Mapping[str, object]) -> str:
    return ", ".join(
        f"{key}: {str(value).lower() if isinstance(value, bool) else value}" for key, value in config.items()
    )
