"""What the decoders make of one image."""

from typing import NamedTuple

from recordkit.images.probe import ImageError, open_with_pillow

ALL_DECODERS = ("TensorFlow", "OpenCV", "Pillow")


class Verdict(NamedTuple):
    cause: str
    refused_by: tuple[str, ...] = ()
    """The decoders that raise. It is empty if each gives a picture, though not the one that was saved."""
    is_sound: bool = False
    """Whether only the format is at fault, so that the picture can be saved in another."""


def pillow_refusal(data: bytes) -> Verdict | None:
    try:
        open_with_pillow(data, load=True)
    except ImageError as error:
        return Verdict(str(error), ALL_DECODERS)
    return None
