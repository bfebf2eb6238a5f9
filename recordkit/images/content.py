"""Naming what some bytes are, for messages about files and images that are not what they should be."""

import base64
import binascii
import re

from recordkit.images.probe import recognise

_SIGNATURES = (
    (b"version https://git-lfs", "a Git LFS pointer; run `git lfs pull` to fetch the file itself"),
    (b"PK\x03\x04", "a zip archive; unpack it"),
    (b"Rar!", "a RAR archive; unpack it"),
    (b"7z\xbc\xaf", "a 7-Zip archive; unpack it"),
    (b"BZh", "compressed with bzip2; decompress it"),
    (b"\xfd7zXZ", "compressed with xz; decompress it"),
    (b"\x28\xb5\x2f\xfd", "compressed with Zstandard; decompress it"),
    (b"PAR1", "a Parquet file"),
    (b"\x89HDF", "an HDF5 file"),
    (b"\x93NUMPY", "a NumPy array file"),
    (b"%PDF", "a PDF document"),
)


def describe(data: bytes) -> str | None:
    """A phrase to follow "this is", or None for bytes of no known kind."""
    for signature, description in _SIGNATURES:
        if data.startswith(signature):
            return description
    if data[257:262] == b"ustar":
        return "a tar archive; unpack it"
    if image_format := recognise(data):
        return f"a {image_format.upper()} image"
    if as_text := image_as_text(data):
        return as_text
    head = data[:512].lstrip(b"\xef\xbb\xbf \t\r\n")
    if re.match(rb"(?i)<(!doctype html|html)", head):
        return "an HTML page, perhaps of a download that failed"
    if head and not re.search(rb"[\x00-\x08\x0e-\x1f]", head) and head.decode(errors="replace").count("\ufffd") < 2:
        return {b"{": "JSON text", b"<": "XML text"}.get(head[:1], "text")
    return None


def image_as_text(data: bytes) -> str | None:
    """How an image was turned into text on its way into a record, if it was."""
    head = re.sub(rb"^(b')?(data:image/[\w+.-]+;base64,)?", b"", data[:128])
    try:
        if image_format := recognise(base64.urlsafe_b64decode(head[:32])):
            return f"base64 text of a {image_format.upper()} image"
    except binascii.Error:
        pass
    if data.startswith((b"b'\\xff\\xd8", b'b"\\xff\\xd8', b"b'\\x89PNG", b'b"\\x89PNG')):
        return "the text that Python's str() makes of an image"
    if data.startswith(
        (b"\xc3\xbf\xc3\x98", b"\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd", b"\xef\xbf\xbdPNG", b"\xc2\x89PNG")
    ):
        return "text made by reading an image in text mode"
    return None
