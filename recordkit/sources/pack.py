"""A .rec as a dataset whose images can be fetched in any order, for shuffling and merging packs."""

from __future__ import annotations

import itertools

from recordkit.containers import recordio
from recordkit.containers.files import PEEK_BLOCK, RecordFile
from recordkit.containers.recordio.images import PackImages
from recordkit.core.errors import UsageError
from recordkit.core.sample import Defect, Sample
from recordkit.layout.packs import read_class_names
from recordkit.layout.splits import split_of
from recordkit.schemas.packs import ClassPack
from recordkit.schemas.recognition import schema_of
from recordkit.sources.dataset import Category, Dataset


def read_pack(file: RecordFile) -> Dataset:
    """An InsightFace pack gives only its images."""
    schema = schema_of(file)
    if not isinstance(schema, ClassPack):
        raise UsageError(
            f"{file.path} is not a pack of images; a SOURCE is a folder of class folders, a .lst or a .rec"
        )
    images, window, samples = PackImages(file), file.window(PEEK_BLOCK), []
    for key, offset in zip(images.keys.tolist(), images.offsets.tolist(), strict=True):
        packed = recordio.read_packed(window, offset)
        if isinstance(packed, Defect):
            sample = Sample(defects=(packed,))
        else:
            sample = schema.sample_of(packed.labels)
            sample.image_file = file.stored
        sample.annotation_file, sample.key, sample.record_offset = file.path, key, offset
        samples.append(sample)
    categories = list(itertools.starmap(Category, read_class_names(file.path).items()))
    split = split_of(file.path) or "train"
    return Dataset(file.path, {split: samples}, categories, shift=1, task=schema.task, pack=images)
