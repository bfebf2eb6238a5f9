"""The rule about instance masks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from recordkit.core.sample import Defect, Outline, Size
from recordkit.images import masks
from recordkit.images.probe import ImageError, probe
from recordkit.images.verify import verify
from recordkit.rules.boxes.geometry import describe_origin
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.labels import class_masks
from recordkit.rules.policy import Policy
from recordkit.rules.rule import Rule, Subject, Wording


def _has_masks(record: Inspection) -> bool:
    objects = record.sample.objects or ()
    is_required = record.policy.masks == "required"
    return record.picture.frame is not None and any(is_required or thing.mask is not None for thing in objects)


class MaskInvalid(Rule):
    name = "mask-invalid"
    finds = (
        "A mask that cannot be drawn or decoded, or whose size is not the image's. With `--trainer garden` or "
        "`efficientdet`, also values other than 0 and 1. In segmentation shards, also a class mask that is not an "
        "8-bit grey PNG."
    )
    symptom = "pycocotools or the decoder raises, the mask loss is 255 times too large, or the class ids are wrong."
    fix = (
        "Correct the segmentation. With `--masks`, the converters drop the object. `recordkit convert` turns a "
        "palette or colour mask into 8-bit grey."
    )
    wordings = {
        "segmentation": Wording(
            "The decoder or a reshape raises, or the model silently learns wrong class ids.",
            "Export the mask again, at the size of its image. `recordkit convert` turns a palette or colour mask into "
            "8-bit grey.",
        )
    }
    errors = ("Argument 'bb' has incorrect type", "input type is not supported")
    subject = Subject(lambda batch: batch.origin.task == "detection" and batch.policy.masks != "ignored", _has_masks)
    uses_pixels = True

    def examined(self, batch: InspectedBatch) -> int:
        return super().examined(batch) or class_masks.MASKS.count(batch)

    def screen(self, batch: InspectedBatch) -> Iterable[Inspection]:
        return class_masks.MASKS.records(batch) or super().screen(batch)

    def check(self, record: Inspection) -> Iterator[Defect]:
        yield from map(self.defect, class_masks.why_invalid(record))
        for index, thing in record.readable_objects():
            if record.picture.frame and (thing.mask is not None or record.policy.masks == "required"):
                try:
                    _check_mask(thing.mask, record.picture.frame, record.policy)
                except ValueError as error:
                    yield self.defect(f"{describe_origin(thing)}{error}", index)


def _check_mask(mask: Outline | bytes | None, frame: Size, policy: Policy) -> None:
    if mask is None:
        raise ValueError("it has no segmentation")
    if isinstance(mask, Outline):
        if policy.masks == "required" or not masks.is_blank(mask):
            masks.parse(mask, frame)
        return
    try:
        info = probe(mask)
    except ImageError as error:
        raise ValueError(f"the mask is no image: {error}") from None
    if info.format != "png":
        raise ValueError(f"the mask is a {info.format.upper()} image, not a PNG")
    if info.size != frame:
        raise ValueError(f"the mask is {info.width}x{info.height}, but the image is {frame[0]}x{frame[1]}")
    if verdict := verify(mask, info, policy.decode):
        raise ValueError(f"the mask cannot be decoded: {verdict.cause}")
    if policy.decode and policy.trainer and not policy.trainer.binarises_masks:
        values = masks.read_png(mask)
        if values.max() > (values.dtype != bool):  # TensorFlow decodes a 1-bit PNG to 0 and 255.
            raise ValueError(f"the mask is not 0 and 1 in 8 bits, and {policy.trainer.name} does not binarise it")
