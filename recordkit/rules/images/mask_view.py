"""What one look at a sample's class mask shows. The rules about class masks share it, so it is decoded once."""

from __future__ import annotations

from typing import NamedTuple

from recordkit.core.sample import Size
from recordkit.images.class_masks import IGNORED, MaskContents, MaskKind, kind_of_png, read_class_mask
from recordkit.images.index_table import IndexTable
from recordkit.images.probe import ImageError, probe
from recordkit.images.verify import verify


class MaskView(NamedTuple):
    problem: str | None = None
    """Why it cannot be read. The other fields are then unset."""
    format: str | None = None
    size: Size | None = None
    kind: MaskKind | None = None
    """Known for a PNG, and for any mask that was decoded."""
    contents: MaskContents | None = None
    """None if the pixels were not decoded."""

    def class_ids(self) -> list[int]:
        """The values in the mask, the ignored one too. There are none if only its colours tell the classes."""
        try:
            return IndexTable().indexes_in(self.contents) if self.contents else []
        except ImageError:
            return []


def look_at_mask(data: bytes, decode: bool) -> MaskView:
    if not data:
        return MaskView("the mask is empty")
    try:
        info = probe(data)
    except ImageError as error:
        return MaskView(f"the mask is no image: {error}")
    if (verdict := verify(data, info, decode)) and not verdict.is_sound:
        return MaskView(f"the mask cannot be decoded: {verdict.cause}")
    if not decode:
        return MaskView(None, info.format, info.size, kind_of_png(data) if info.format == "png" else None)
    try:
        mask = read_class_mask(data)
        return MaskView(None, info.format, mask.size, mask.kind, mask.contents())
    except ImageError as error:
        return MaskView(f"the mask holds no class ids: {error}")


def classes_in_mask(data: bytes | None, view: MaskView | None = None) -> list[int]:
    """The mask is decoded for this, unless `view` shows that it has been."""
    if not data:
        return []
    view = view if view and (view.contents or view.problem) else look_at_mask(data, decode=True)
    return [label for label in view.class_ids() if label != IGNORED]
