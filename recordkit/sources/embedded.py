"""An image that lies in its annotation file as base64 text, as labelme's `imageData` does."""

from __future__ import annotations

import base64
import binascii
import json

from recordkit.core.text import decode_text


def image_in(document: bytes) -> bytes:
    """Raises ValueError."""
    try:
        text = json.loads(decode_text(document))["imageData"]
    except (KeyError, TypeError, RecursionError):
        raise ValueError("the JSON holds no imageData") from None
    return from_base64(text, "imageData")


def from_base64(text: object, what: str) -> bytes:
    """Raises ValueError. The text may be a `data:` URL."""
    try:
        if isinstance(text, str):
            return base64.b64decode(text.rpartition("base64,")[2])
    except (binascii.Error, ValueError):
        pass
    raise ValueError(f"{what} is not base64 text")
