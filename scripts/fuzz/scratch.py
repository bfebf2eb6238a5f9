"""The files that a target makes of its input."""

import functools
import shutil
import tempfile
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

from PIL import Image

_root = functools.cache(tempfile.TemporaryDirectory)


def empty_folder(name: str) -> Path:
    folder = Path(_root().name, name)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


def folder_with(files: Mapping[str, bytes]) -> Path:
    """A folder that holds just these files, until the next call."""
    folder = empty_folder("input")
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def file_with(name: str, data: bytes) -> Path:
    return folder_with({name: data}) / name


def parted(data: bytes, *names: str) -> dict[str, bytes]:
    """The contents of several files, from one input that has form feeds between them."""
    return dict(zip(names, data.split(b"\f"), strict=False))


@functools.cache
def picture(image_format: str = "JPEG", mode: str = "RGB", angle: int = 0, orientation: int = 1) -> bytes:
    """An image of 24x16 pixels. Each angle gives another one."""
    output, exif = BytesIO(), Image.Exif()
    exif[274] = orientation
    Image.linear_gradient("L").rotate(angle).resize((24, 16)).convert(mode).save(output, image_format, exif=exif)
    return output.getvalue()


@functools.cache
def class_mask(mode: str = "L", image_format: str = "PNG") -> bytes:
    """A mask for those images, with the values 0 and 1."""
    output, mask = BytesIO(), Image.new("L", (24, 16))
    mask.paste(1, (4, 4, 12, 12))
    mask.convert(mode).save(output, image_format)
    return output.getvalue()
