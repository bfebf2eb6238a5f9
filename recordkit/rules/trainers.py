"""What each trainer's input code needs without saying so, and what a batch size leads to."""

from __future__ import annotations

import re
import shutil

from recordkit.core.numbers import FLOAT32_EXACT
from recordkit.core.sample import Defect, Features, Sample
from recordkit.core.text import byte_size, quoted

SHARED_MEMORY = "/dev/shm"

_BOX = "image/object/bbox/"
_REQUIRED = {
    "odapi": ("image/encoded",),
    "garden": ("image/encoded", "image/source_id"),
    "efficientdet": ("image/encoded",),
    "slim": ("image/encoded", "image/height", "image/width", "image/channels", "image/shape"),
}
_REQUIRED_WITH_BOXES = {
    "odapi": (_BOX + "xmin", "image/object/class/label|image/object/class/text"),
    "garden": (_BOX + "xmin", "image/object/class/label"),
    "efficientdet": (_BOX + "xmin", "image/object/class/label"),
    "slim": (_BOX + "xmin", _BOX + "label", _BOX + "difficult"),
}
_MOST_BOXES = {"efficientdet": (99, "max_instances_per_image"), "slim": (100, "the size that boxes are padded to")}
_NUMBER = {"garden": rb"\s*[-+]?\d+\s*", "efficientdet": rb"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*"}
_PREFETCHED_BATCHES = 2  # For each worker, by the DataLoader's default.


def check_trainer(sample: Sample, features: Features | None, trainer: str) -> list[Defect]:
    defects = []
    count = len(sample.objects or ())
    if trainer in _MOST_BOXES and count > _MOST_BOXES[trainer][0]:
        most, setting = _MOST_BOXES[trainer]
        defects.append(Defect("too-many-boxes", f"{count} boxes; set {setting} to {count + 100 - most} or more"))
    if features is None:
        return defects
    needed = _REQUIRED[trainer] + (_REQUIRED_WITH_BOXES[trainer] if count else ())
    absent = [keys for keys in needed if not any(key in features and features[key].values for key in keys.split("|"))]
    if absent and not sample.defects:
        defects.append(Defect("missing-feature", f"{trainer} needs {', '.join(absent).replace('|', ' or ')}"))
    source_id = features.get("image/source_id")
    if trainer in _NUMBER and source_id and source_id.kind == "bytes" and source_id.values and source_id.values[0]:
        defects += _check_source_id(source_id.values[0][:100], trainer)
    return defects


def check_last_batch(records: int, batch_size: int) -> Defect | None:
    if batch_size == 1 or records % batch_size != 1:
        return None
    return Defect(
        "last-batch-of-one", f"{records:,} records in batches of {batch_size} leave a last batch of one; use drop_last"
    )


def check_shared_memory(mean_pixels: float, batch_size: int, loader_workers: int) -> Defect | None:
    try:
        available = shutil.disk_usage(SHARED_MEMORY).total
    except OSError:
        return None  # Other systems do not cap shared memory in this way.
    batches = loader_workers * _PREFETCHED_BATCHES
    needed = batches * batch_size * mean_pixels * 3 * 4
    if needed <= available:
        return None
    return Defect(
        "shared-memory",
        f"{batches} batches of {batch_size} float32 images at their stored size take {byte_size(needed)}, and "
        f"{SHARED_MEMORY} holds {byte_size(available)}; use --shm-size={int(needed * 1.5 / 2**30) + 1}g",
    )


def _check_source_id(source_id: bytes, trainer: str) -> list[Defect]:
    shown = quoted(source_id.decode(errors="replace"))
    if not re.fullmatch(_NUMBER[trainer], source_id):
        return [Defect("source-id-not-numeric", f"source id {shown} is not a number")]
    if trainer == "efficientdet" and abs(float(source_id)) > FLOAT32_EXACT:
        return [Defect("source-id-too-large", f"source id {shown} is past 2^24, where float32 starts to round")]
    if trainer == "garden" and abs(int(source_id)) >= 1 << 63:
        return [Defect("source-id-too-large", f"source id {shown} does not fit an int64")]
    return []
