"""What the targets that write class masks share: the ids of the pixels, which must agree with the earlier output."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from recordkit import storage
from recordkit.core.errors import UsageError, errors_about
from recordkit.core.sample import ClassKey
from recordkit.images import masks
from recordkit.images.class_masks import IGNORED, read_class_mask
from recordkit.images.index_table import class_ids
from recordkit.sources.masks import class_list
from recordkit.targets.files.numbering import ClassIds
from recordkit.targets.target import Mended


def mask_classes(known: Iterable[ClassKey], earlier_list: str | None) -> ClassIds:
    """`earlier_list` is the path of the class list that other splits in the output go by."""
    with errors_about(earlier_list or ""):
        categories = class_list.read(earlier_list) if earlier_list and storage.is_file(earlier_list) else []
    named = [key for key in known if key[0] is not None and key[0] != IGNORED]
    classes = ClassIds(named, 0, {c.id: c.name for c in categories if c.id is not None}, first=0)
    if max(classes.names, default=0) >= IGNORED:
        raise UsageError(f"a mask holds class ids up to {IGNORED - 1}, and these reach {max(classes.names)}")
    return classes


def changed_ids(classes: ClassIds) -> dict[int, int]:
    return {old: new for (old, _), new in classes.ids.items() if old is not None and old != new}


def class_pixels(mended: Mended, changes: Mapping[int, int]) -> masks.Mask | None:
    """H×W class ids, as the output numbers them."""
    if mended.sample.class_mask is None:
        return None
    table = np.arange(256, dtype=np.uint8)
    table[list(changes)] = list(changes.values())
    pixels: masks.Mask = table[class_ids(read_class_mask(mended.sample.class_mask))]
    return pixels
