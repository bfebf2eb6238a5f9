"""The schemas of a .rec. They differ in what the float32 labels before each image mean."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from recordkit.containers import recordio
from recordkit.core.numbers import FLOAT32_EXACT
from recordkit.core.sample import Defect, Features, Object, Sample
from recordkit.core.text import plural
from recordkit.images.probe import recognise as recognise_image
from recordkit.schemas.schema import Change, Decoded, Schema, Task

Labels = Sequence[float]

_FEWEST_BACKGROUNDS = 8  # Fewer may look like empty lists by chance, unless their rows are of the usual five.


class RawPack(Schema):
    """The records have no image header, as SageMaker's protobuf records do not."""

    name = "raw"
    format = "recordio"
    is_parsed = False
    unexamined = "The payloads of a .rec without image headers."

    def recognise_pack(self, first_records: Sequence[recordio.Packed | None]) -> bool:
        if any(packed and (packed.is_range or recognise_image(packed.body)) for packed in first_records):
            return False
        return any(packed is None or packed.id >= 1 << 40 for packed in first_records)


class ClassPack(Schema):
    """The first label is the image's class."""

    name = "recordio"
    format = "recordio"
    task: Task | None = "classification"

    def recognise_pack(self, first_records: Sequence[recordio.Packed | None]) -> bool:
        return self.fits([packed.labels for packed in first_records if packed and not packed.is_range])

    def fits(self, vectors: Sequence[Labels]) -> bool:
        """Whether the first label vectors of a pack or a .lst are of this kind."""
        return True

    def decode(self, payload: bytes) -> Decoded:
        packed = recordio.unpack(payload)
        if packed is None:
            return Decoded(Sample(defects=(recordio.NO_HEADER,)), None, self)
        return Decoded(None if packed.is_range else self.sample_of(packed.labels, packed.body), None, self)

    def sample_of(self, labels: Labels, image: bytes | None = None) -> Sample:
        sample = Sample(image=image, vector=list(labels))
        if not all(map(math.isfinite, labels)):
            sample.defects = (Defect("label-unknown", "its label is not a finite number"),)
        elif self.task == "classification" and abs(labels[0]) >= 1 << 53:
            sample.defects = (Defect("label-unknown", f"its label, {labels[0]:g}, is too large for a class"),)
        elif self.task == "classification" and labels[0].is_integer():
            sample.label = int(labels[0])
        return sample

    def labels_of(self, sample: Sample) -> list[float]:
        """The label vector of a sample, with the changes that were made to its class or its objects."""
        labels = list(sample.vector or [0.0])
        return labels if sample.label is None else [sample.label, *labels[1:]]

    def edit(self, payload: bytes, features: Features | None, change: Change) -> bytes:
        flag, _, identifier, id2 = recordio.HEADER.unpack_from(payload)
        labels = self.labels_of(change.after)
        return recordio.pack(labels if flag else labels[0], identifier, change.after.image or b"", id2)


class RegressionPack(ClassPack):
    """The labels are no classes."""

    name = "recordio-regression"
    task = "regression"

    def fits(self, vectors: Sequence[Labels]) -> bool:
        return any(not labels[0].is_integer() and math.isfinite(labels[0]) for labels in vectors)


class DetectionPack(ClassPack):
    """The labels are a header and then a row for each object, as MXNet's ImageDetIter reads them."""

    name = "recordio-detection"
    task = "detection"

    def fits(self, vectors: Sequence[Labels]) -> bool:
        objects = [_objects_of(labels) for labels in vectors]
        fitting = sum(found is not None for found in objects)
        are_all_backgrounds = fitting == len(vectors) > 0 and (
            fitting >= _FEWEST_BACKGROUNDS or all(labels[1] == 5 for labels in vectors)
        )
        return (any(objects) and 2 * fitting >= len(vectors)) or are_all_backgrounds

    def sample_of(self, labels: Labels, image: bytes | None = None) -> Sample:
        sample = Sample(image=image, vector=list(labels), objects=_objects_of(labels))
        if sample.objects is None:
            message = f"a label of {plural(len(labels), 'value')} is not a header and a whole number of objects"
            sample.defects = (Defect("length-mismatch", message),)
        return sample

    def labels_of(self, sample: Sample) -> list[float]:
        old = sample.vector or [2, 5]
        labels, step = old[: int(old[0])], int(old[1])
        for thing in sample.objects or ():
            row = thing.origin if isinstance(thing.origin, int) else len(old)
            labels += [thing.label or 0, *thing.box, *old[row + 5 : row + step]]
        return labels


def _objects_of(labels: Labels) -> list[Object] | None:
    """The objects of `header size, object size, ..., class, xmin, ymin, xmax, ymax, ...`; None for other labels."""
    if len(labels) < 2 or not (labels[0].is_integer() and labels[1].is_integer()):
        return None
    start, step = int(labels[0]), int(labels[1])
    if not 2 <= start <= len(labels) or step < 5 or (len(labels) - start) % step:
        return None
    objects = []
    for row in range(start, len(labels), step):
        label, xmin, ymin, xmax, ymax = labels[row : row + 5]
        if not (label.is_integer() and abs(label) < 1 << 53):
            return None
        if label != -1:  # Padding.
            objects.append(Object((xmin, ymin, xmax, ymax), int(label), origin=row))
    return objects


RAW = RawPack()
CLASS_PACK = ClassPack()
REGRESSION_PACK = RegressionPack()
DETECTION_PACK = DetectionPack()


def schema_of_labels(vectors: Sequence[Labels]) -> ClassPack:
    """The schema that these first label vectors of a .lst would have in a pack."""
    return next(schema for schema in (DETECTION_PACK, REGRESSION_PACK, CLASS_PACK) if schema.fits(vectors))


def check_float32(labels: Sequence[float]) -> Defect | None:
    """RecordIO stores labels as float32, which would turn a large whole number into another."""
    for label in labels:
        if abs(label) > FLOAT32_EXACT and (abs(label) > 1e38 or float(np.float32(label)) != label):
            return Defect("label-unknown", f"label {label:.0f} is past 2^24, and RecordIO's float32 would round it")
    return None
