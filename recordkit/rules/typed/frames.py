"""What is wrong with the images of one feature of one record, as a whole."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from recordkit.core.sample import Defect
from recordkit.images.probe import ImageError, probe
from recordkit.rules.images.picture import Picture
from recordkit.rules.shared_faults import SharedDefect
from recordkit.rules.typed.values import one_for_each_rule
from recordkit.typed.decode import decode_value
from recordkit.typed.description import BadValueError, TypedFeature, fits
from recordkit.typed.pixels import why_not


def is_camera(feature: TypedFeature) -> bool:
    """Whether its images follow one another in time."""
    return feature.encoding == "image" and not feature.is_mask and "steps" in feature.axis_names


def misshapen(feature: TypedFeature, images: Sequence[bytes]) -> list[Defect]:
    """Judged by the headers. An image without one has its own finding."""
    stated, defects, sizes = feature.shape[-3:-1], [], dict[int, str]()
    for index, data in enumerate(images):
        try:
            info = probe(data)
        except ImageError:
            continue
        name, sizes[index] = f"{feature.key}[{index}]" if len(images) > 1 else feature.key, "{}×{}".format(*info.size)
        if not fits((info.height, info.width), stated):
            size = "×".join(str(side or "any") for side in reversed(stated))
            defects.append(Defect("shape-mismatch", f"{name} is {sizes[index]}, but its stated size is {size}"))
        elif refusal := why_not(data, info, feature.dtype, feature.shape[-1]):
            defects.append(Defect("shape-mismatch", f"{name}: {refusal}"))
    if feature.is_inferred and is_camera(feature) and len(counts := Counter(sizes.values())) > 1:
        usual = counts.most_common(1)[0][0]
        odd = next(index for index, size in sizes.items() if size != usual)
        if 2 * counts[usual] > len(sizes):  # Else they are pictures of any size, and no clip.
            message = f"{feature.key}[{odd}] is {sizes[odd]}, but most of its frames are {usual}"
            defects.append(Defect("shape-mismatch", message, severity="warning"))
    return list(one_for_each_rule(defects))


def blank(feature: TypedFeature, images: Sequence[bytes], pictures: Sequence[Picture]) -> Iterator[Defect]:
    """A film may fade to black, but a robot's camera does not."""
    is_blank = [picture.only_color is not None for picture in pictures]
    if feature.shape[-1] == 1:  # The numbers of depths and ids may differ by less than an eye could see.
        is_blank = [seems and _is_constant(feature, data) for seems, data in zip(is_blank, images, strict=True)]
    if is_blank and all(is_blank):
        shade = "black" if all(max(picture.only_color or ()) <= 2 for picture in pictures) else "of one colour"
        yield SharedDefect("image-blank", f"every frame of {feature.key} is {shade}")
    elif any(is_blank) and feature.levels[0].key == "steps" and feature.shape[-1] != 1:
        yield SharedDefect("image-blank", f"some frames of {feature.key} are of one colour")


def _is_constant(feature: TypedFeature, data: bytes) -> bool:
    try:
        pixels = decode_value(feature, data)
    except BadValueError:
        return False
    return bool(pixels.min() == pixels.max())
