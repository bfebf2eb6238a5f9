"""What an image's header says, without decoding it."""

from __future__ import annotations

import re
import struct
import warnings
from collections.abc import Iterator
from io import BytesIO
from typing import TYPE_CHECKING, NamedTuple

from recordkit.core import limits

if TYPE_CHECKING:
    from PIL import Image

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
SUFFIXES = {
    "jpeg": (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "png": (".png",),
    "bmp": (".bmp",),
    "gif": (".gif",),
    "webp": (".webp",),
    "tiff": (".tif", ".tiff"),
    "avif": (".avif",),
    "jpeg2000": (".jp2", ".j2k"),
    "ppm": (".ppm", ".pgm", ".pbm", ".pnm"),
    "tga": (".tga",),
    "ico": (".ico",),
    "heic": (".heic", ".heif"),
}
FORMAT_OF_SUFFIX = {suffix: name for name, suffixes in SUFFIXES.items() for suffix in suffixes}
IMAGE_SUFFIXES = frozenset(FORMAT_OF_SUFFIX)
ORIENTATION_TAG = 274

_SIGNATURE = re.compile(
    rb"(?s)(?P<jpeg>\xff\xd8\xff)|(?P<png>\x89PNG\r\n\x1a\n)|(?P<gif>GIF8[79]a)|(?P<bmp>BM.{12}[\x0c-\x7c]\0\0\0)"
    rb"|(?P<webp>RIFF....WEBP)|(?P<tiff>II[*+]\0|MM\0[*+])|(?P<avif>....ftypavi[fs])|(?P<heic>....ftyp(?:hei[cx]|mif1))"
    rb"|(?P<jpeg2000>\0\0\0\x0cjP  |\xff\x4f\xff\x51)|(?P<ppm>P[1-6]\s[\s\d#])"
)
_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF", "AVIF", "JPEG2000", "PPM", "ICO", "TGA")
_NO_SEGMENT = bytes([0, 1, *range(0xD0, 0xD9), 0xFF])  # After 0xFF: stuffing, padding, and markers with no length.
_MARKER = re.compile(rb"\xff[^%b]" % _NO_SEGMENT)
_SEGMENT = struct.Struct(">BBH")
_NOTES = frozenset({b"\xff\xe0", b"\xff\xfe"})  # The JFIF segment and comments, which say nothing that we use.
_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_XMP_ORIENTATION = re.compile(rb'tiff:Orientation(?:="|>)([1-8])')
_PNG_COLORS = {0: "grey", 2: "rgb", 3: "rgb", 4: "grey+alpha", 6: "rgb+alpha"}
_PILLOW_COLORS = {"1": "grey", "L": "grey", "I": "grey", "F": "grey", "LA": "grey+alpha", "CMYK": "cmyk"}


class ImageError(ValueError):
    """The bytes cannot be read as an image."""


class TooManyPixelsError(ImageError):
    """The image may be sound, but is over the limit."""


class ImageInfo(NamedTuple):
    format: str
    width: int
    """The width and the height are those of the stored pixels, whatever the orientation says."""
    height: int
    color: str
    """ "rgb", "grey", "cmyk", "rgb+alpha" or "grey+alpha"."""
    orientation: int = 1
    frame_marker: int = 0
    """The marker of a JPEG's frame header, which tells how its pixels are coded."""

    @property
    def is_lossless_jpeg(self) -> bool:
        return self.frame_marker & 3 == 3

    @property
    def is_arithmetic_jpeg(self) -> bool:
        return self.frame_marker & 8 == 8

    @property
    def is_reducible(self) -> bool:
        """Whether libjpeg-turbo can decode it to grey or RGB at a smaller scale."""
        return self.format == "jpeg" and self.color != "cmyk" and not self.is_lossless_jpeg

    @property
    def portable_format(self) -> str:
        """The format in which every decoder reads this picture: the one that it has, or else PNG."""
        return "jpeg" if self.format == "jpeg" and not self.is_lossless_jpeg else "png"

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def upright_size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.orientation >= 5 else self.size


def recognise(data: bytes) -> str | None:
    match = _SIGNATURE.match(data)
    return match.lastgroup if match else None


def probe(data: bytes, known_limit: int = 0) -> ImageInfo:
    """Raises ImageError, also for more pixels than the limit allows. Passing the limit saves looking it up."""
    if data.startswith(b"\xff\xd8\xff"):
        info = _probe_jpeg(data)
    else:
        info = _probe_png(data) if data.startswith(PNG_SIGNATURE) else _probe_other(data)
    if not info.width or not info.height:
        raise ImageError(f"its header gives the size {info.width}x{info.height}")
    if info.width * info.height > known_limit:
        check_pixel_limit(info.width, info.height)
    return info


def check_pixel_limit(width: int, height: int) -> None:
    if width * height > limits.max_pixels():
        raise TooManyPixelsError(_over_limit(f"{width}x{height}"))


def jpeg_segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The marker, start and end of each segment, up to the first scan's header. Stray bytes are passed over."""
    start, size, unpack = 2, len(data), _SEGMENT.unpack_from
    while start + 4 <= size:
        lead, marker, length = unpack(data, start)
        if lead != 0xFF or marker in _NO_SEGMENT:
            match = _MARKER.search(data, start)
            start = match.start() if match else size
            continue
        end = start + 2 + (length if length > 2 else 2)
        if marker == 0xD9 or end > size:
            return
        yield marker, start, end
        if marker == 0xDA:
            return
        start = end


def png_chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """The type, start and end of each whole chunk."""
    start = len(PNG_SIGNATURE)
    while start + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, start)
        end = start + length + 12
        if end > len(data):
            return
        yield kind, start, end
        if kind == b"IEND":
            return
        start = end


def open_with_pillow(data: bytes, load: bool = False) -> Image.Image:
    """Raises ImageError."""
    from PIL import Image, UnidentifiedImageError

    if Image.MAX_IMAGE_PIXELS and limits.max_pixels() > max(limits.DEFAULT_MAX_PIXELS, 2 * Image.MAX_IMAGE_PIXELS):
        Image.MAX_IMAGE_PIXELS = limits.max_pixels()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About sizes and metadata, which the rules judge.
            image = Image.open(BytesIO(data), formats=_PILLOW_FORMATS)
            if load:
                image.load()
    except UnidentifiedImageError:
        raise ImageError("its header cannot be read") from None
    except Image.DecompressionBombError:
        raise TooManyPixelsError(_over_limit("its size")) from None
    except Exception as error:  # Pillow's plugins raise nearly anything on bad data.
        raise ImageError(str(error) or type(error).__name__) from None
    return image


def _over_limit(size: str) -> str:
    return (
        f"{size} is over the limit of {limits.max_pixels():,} pixels; "
        f"raise it with --max-pixels or {limits.MAX_PIXELS_VARIABLE}"
    )


_last_jpeg: tuple[bytes, ImageInfo] | None = None
"""The latest JPEG's header, less its opening notes, and what it says. The images of one pack mostly share that."""


def _probe_jpeg(data: bytes) -> ImageInfo:
    global _last_jpeg
    start = 2
    while (note := data[start : start + 4])[:2] in _NOTES and (length := int.from_bytes(note[2:], "big")) >= 2:
        start += 2 + length
    if (last := _last_jpeg) and data.startswith(last[0], start):
        return last[1]
    info, scan_start = _walk_jpeg(data)
    if scan_start > start:
        _last_jpeg = data[start:scan_start], info
    return info


def _walk_jpeg(data: bytes) -> tuple[ImageInfo, int]:
    """What the header says, and where it ends, or 0 if it leads to no scan."""
    frame, frame_marker, exif, xmp = None, 0, 0, 0
    for marker, start, end in jpeg_segments(data):
        if marker == 0xE1:
            if data.startswith(b"Exif\0", start + 4):
                exif = exif or _exif_orientation(data[start + 10 : end])
            elif match := _XMP_ORIENTATION.search(data, start, end):
                xmp = int(match[1])
        elif marker in _FRAME_MARKERS and frame is None and end - start >= 10:
            frame, frame_marker = struct.unpack_from(">HHB", data, start + 5), marker
    if frame is None:
        raise ImageError("it ends, or is damaged, before its frame header")
    height, width, components = frame
    color = {1: "grey", 4: "cmyk"}.get(components, "rgb")
    return ImageInfo("jpeg", width, height, color, exif or xmp or 1, frame_marker), end if marker == 0xDA else 0


def _exif_orientation(tiff: bytes) -> int:
    """0 if there is none. Going through Pillow would take longer than all the rest of a header check."""
    order = "<" if tiff.startswith(b"II") else ">"
    try:
        (directory,) = struct.unpack_from(order + "I", tiff, 4)
        (entries,) = struct.unpack_from(order + "H", tiff, directory)
        for start in range(directory + 2, directory + 2 + 12 * entries, 12):
            tag, kind = struct.unpack_from(order + "HH", tiff, start)
            if tag == ORIENTATION_TAG:
                (value,) = struct.unpack_from(order + ("I" if kind == 4 else "H"), tiff, start + 8)
                return int(value) if 1 <= value <= 8 else 1
    except struct.error:
        pass
    return 0


def _probe_png(data: bytes) -> ImageInfo:
    if len(data) < 33 or data[12:16] != b"IHDR" or data[25] not in _PNG_COLORS:
        raise ImageError("its header is cut short or damaged")
    width, height = struct.unpack_from(">II", data, 16)
    check_pixel_limit(width, height)
    color, orientation = _PNG_COLORS[data[25]], 1
    for kind, start, end in png_chunks(data):
        if kind == b"tRNS" and not color.endswith("alpha"):
            color += "+alpha"
        elif kind == b"eXIf":
            orientation = _exif_orientation(data[start + 8 : end - 4].removeprefix(b"Exif\0\0")) or 1
        elif is_png_text_with_orientation(data, start) and orientation == 1:
            orientation = _pillow_orientation(data)
    return ImageInfo("png", width, height, color, orientation)


def is_png_text_with_orientation(data: bytes, start: int) -> bool:
    return data.startswith((b"Raw profile type exif\0", b"XML:com.adobe.xmp\0"), start + 8)


def _probe_other(data: bytes) -> ImageInfo:
    image = open_with_pillow(data)
    image_format = (image.format or "").lower()
    color = "grey" if image.mode.startswith("I;") else _PILLOW_COLORS.get(image.mode, "rgb")
    if image.has_transparency_data and not color.endswith("alpha"):
        color += "+alpha"
    info = ImageInfo(image_format, *image.size, color, _pillow_orientation(data))
    # For TIFF alone, Pillow reports the size after turning.
    return ImageInfo(image_format, *info.upright_size, color, info.orientation) if image_format == "tiff" else info


def _pillow_orientation(data: bytes) -> int:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            value = open_with_pillow(data).getexif().get(ORIENTATION_TAG)
    except Exception:  # Broken metadata turns nothing; broken pixels are found when they are verified.
        return 1
    return value if isinstance(value, int) and 1 <= value <= 8 else 1
