"""The values that each trainer's config needs for the shards that were written."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from recordkit.schemas.schema import Schema, TrainerConfigs, WrittenFacts
from recordkit.targets.shards.writer import PieceContents


def trainer_configs(schema: Schema, classes: int | None, seen: Sequence[PieceContents]) -> TrainerConfigs:
    if not classes:
        return {}
    has_masks = any(piece.has_masks for piece in seen) and not any(piece.lacks_masks for piece in seen)
    are_all_jpeg = all(name.lower() in ("jpeg", "jpg") for piece in seen for name in piece.formats)
    return schema.trainer_configs(WrittenFacts(classes, has_masks, are_all_jpeg))


def as_text(config: Mapping[str, object]) -> str:
    return ", ".join(
        f"{key}: {str(value).lower() if isinstance(value, bool) else value}" for key, value in config.items()
    )
