"""Reading the images and masks that the samples of a dataset point to."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np
from msgspec.structs import replace

from recordkit import storage
from recordkit.core import limits
from recordkit.core.errors import MissingFileError, UsageError
from recordkit.core.sample import Defect, Outline, Sample, StoredFile
from recordkit.core.text import decode_text
from recordkit.images import masks
from recordkit.images.class_masks import read_class_mask
from recordkit.images.encode import encode_png
from recordkit.images.index_table import class_ids
from recordkit.images.probe import ImageError
from recordkit.sources.values import from_base64


def load(samples: Iterable[Sample]) -> Iterator[Sample]:
    """The samples with the bytes of their images."""
    limit = limits.max_record_bytes()
    for sample in samples:
        if sample.image_file is None:
            yield sample
            continue
        image = _read_image(sample.image_file, limit)
        if sample.class_mask_file:
            mask = read_mask(sample.class_mask_file, sample.class_mask_values)
            is_lost = isinstance(mask, Defect)
            sample = replace(sample, defects=(*sample.defects, mask)) if is_lost else replace(sample, class_mask=mask)
        if isinstance(image, Defect):
            yield replace(sample, defects=(*sample.defects, image))
        elif sample.instance_map:
            yield _with_instance_masks(replace(sample, image=image), sample.instance_map)
        else:
            yield replace(sample, image=image)


def read_mask(file: StoredFile, values: bytes | None) -> bytes | Defect:
    """A class mask, with each value replaced by the class id that `values` has for it."""
    data = _read_image(file, limits.max_record_bytes())
    if values is None or isinstance(data, Defect):
        return data
    try:
        return encode_png(np.frombuffer(values, np.uint8)[class_ids(read_class_mask(data))])
    except ImageError as error:
        return Defect("mask-invalid", f"`label_mapping` cannot be applied to it: {error}")


def _read_image(file: StoredFile, limit: int) -> bytes | Defect:
    path, known_size = file.path, file.size
    try:
        if known_size <= limit:
            data = storage.read_bytes(path, limit)
            return _embedded_image(data) if storage.suffix(path) == ".json" else data
    except MissingFileError as error:
        return Defect("image-missing", str(error))
    except UsageError:
        raise
    except storage.OverLimitError as error:
        known_size = error.size
    except ValueError as error:
        return Defect("image-missing", f"{path}: {error}")
    return Defect("record-too-large", limits.describe_record_limit(known_size))


def _embedded_image(document: bytes) -> bytes:
    """labelme may keep the image in its annotation file. Raises ValueError."""
    try:
        return from_base64(json.loads(decode_text(document))["imageData"], "imageData")
    except (KeyError, TypeError, RecursionError):
        raise ValueError("the JSON holds no imageData") from None


def _with_instance_masks(sample: Sample, file: StoredFile) -> Sample:
    """In VOC's SegmentationObject images, value n marks the nth object of the XML."""
    path = file.path
    try:
        data = read_mask(file, None)
        if isinstance(data, Defect):
            raise ValueError(data.message.removeprefix(f"{path}: "))
        instances = masks.read_png(data)
    except ValueError as error:
        return replace(sample, defects=(*sample.defects, Defect("annotation-unreadable", f"{path}: {error}")))
    objects = []
    for value, thing in enumerate(sample.objects or (), 1):
        mask = instances == value
        objects.append(
            replace(thing, mask=Outline(msgspec.json.encode(masks.to_coco_rle(mask))) if mask.any() else None)
        )
    return replace(sample, objects=objects)
