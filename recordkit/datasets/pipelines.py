"""What can be told of a transform before it runs: the form of image that it needs, and whether it moves pixels.

The steps of torchvision and timm are known by their names, so that neither library has to be imported.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from recordkit.core.sample import Size
from recordkit.datasets.pytorch import HAS_TORCH, torch

Transform = Callable[..., Any]

_LIBRARIES = ("torchvision.", "timm.")
_VERSION_1 = "torchvision.transforms.transforms"
_GENERAL_STEPS = {"Transform", "_RandomApplyTransform", "Lambda", "Identity"}
"""These run the user's own code or none, so they tell nothing."""
_TAKE_ARRAYS = {"ToTensor", "MaybeToTensor", "ToImage", "ToPILImage", "ToNumpy"}
_MAKE_TENSORS = {"ToTensor", "MaybeToTensor", "ToImage", "ToNumpy", "PILToTensor", "MaybePILToTensor"}
_NEED_TENSORS = {
    *("ConvertImageDtype", "GaussianNoise", "LinearTransformation", "Normalize", "RandomErasing"),
    *("ToDtype", "ToPILImage", "ToPureTensor"),
}
_MOVES_PIXELS = re.compile(
    r"Affine|Augment|AugMix|Crop|Elastic|Flip|Pad|Perspective|Resize|Rotat|ScaleJitter|ShortestSize|Zoom"
)


def form_for_classes(transform: Transform | None) -> str:
    """Arrays, unless the first step is one of torchvision's or timm's that would refuse an array or pass over it."""
    names = [_library_name(step) for step in _steps(transform) if type(step).__name__ != "Identity"]
    if not names or names[0] is None or names[0] in _TAKE_ARRAYS:
        return "numpy"
    for name in names:
        if name is None or name in _MAKE_TENSORS:
            return "pil"
        if name in _NEED_TENSORS:
            break
    return "tensor"


def form_for_regions(transform: Transform | None) -> str:
    """For boxes and masks: tensors, unless they would reach torchvision's old `ToTensor`, which refuses them."""
    for step in _steps(transform):
        name = _library_name(step)
        if name is None or name in _NEED_TENSORS:
            break
        if name in _MAKE_TENSORS:
            return "pil" if type(step).__module__ == _VERSION_1 else "tensor"
    return "tensor" if HAS_TORCH else "numpy"


def geometric_steps(transform: Transform | None) -> list[str]:
    """The names of the steps that are known to move pixels."""
    return [name for step in _steps(transform) if (name := _library_name(step)) and _MOVES_PIXELS.search(name)]


def has_known_step(transform: Transform) -> bool:
    return any(map(_library_name, _steps(transform)))


def size_of(image: Any) -> Size | None:
    """The width and height of a decoded image in any of the usual forms, and None for anything else."""
    shape = tuple(getattr(image, "shape", ()))
    if len(shape) == 2 or (len(shape) == 3 and shape[0] <= 4 < shape[2]):
        return shape[-1], shape[-2]
    if len(shape) == 3 and shape[2] <= 4 < shape[0]:
        return shape[1], shape[0]
    return (image.width, image.height) if hasattr(image, "getbands") else None


def _steps(transform: Any) -> Iterator[Any]:
    """The steps in order, with those of `Compose` and its kin unfolded."""
    if HAS_TORCH and isinstance(transform, torch.nn.Sequential):
        inner = list(transform)
    elif _library_name(transform) and hasattr(transform, "transforms"):
        inner = list(transform.transforms)
    else:
        if transform is not None:
            yield transform
        return
    for step in inner:
        yield from _steps(step)


def _library_name(step: Any) -> str | None:
    """The class of torchvision or timm that a step is or extends, and None for the user's own code."""
    name = next((kind.__name__ for kind in type(step).__mro__ if kind.__module__.startswith(_LIBRARIES)), None)
    return None if name in _GENERAL_STEPS else name
