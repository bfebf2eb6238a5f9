"""Fuzz targets for zips, CSV, CVAT, labelme and class lists. A target raises only if it has found a bug."""

import base64
import contextlib
import functools
import json
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

from PIL import Image

import recordkit
from recordkit import storage

_scratch = functools.cache(tempfile.TemporaryDirectory)


def _picture(image_format: str) -> bytes:
    output = BytesIO()
    Image.radial_gradient("L").resize((24, 16)).save(output, image_format)
    return output.getvalue()


def _write(name: str, files: dict[str, bytes]) -> Path:
    folder = Path(_scratch().name, name)
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return folder


def _convert(name: str, data: bytes) -> None:
    folder = _write(name, {name: data, "a.jpg": _picture("JPEG")})
    output = Path(_scratch().name, "out")
    shutil.rmtree(output, ignore_errors=True)
    with contextlib.suppress(recordkit.RecordkitError):
        recordkit.convert(folder / name, output, masks=not name.endswith(".csv"), jobs=1, quiet=True)


def csv(data: bytes) -> None:
    _convert("labels.csv", data)


def cvat(data: bytes) -> None:
    _convert("annotations.xml", data)


def labelme(data: bytes) -> None:
    _convert("a.json", data)


def mask_classes(data: bytes) -> None:
    for name in ("classes.txt", "classes.csv"):
        folder = _write(name, {name: data, "images/a.jpg": _picture("JPEG"), "masks/a.png": _picture("PNG")})
        with contextlib.suppress(recordkit.RecordkitError):
            recordkit.audit(folder, jobs=1, quiet=True)


def zip_archive(data: bytes) -> None:
    with contextlib.suppress(recordkit.RecordkitError):
        for file in storage.walk(storage.as_folder(str(_write("zip", {"a.zip": data}) / "a.zip"))).values():
            storage.read_bytes(file.path)
            storage.RangeReader(file).read(3, 100)


def _zipped(method: int) -> bytes:
    output = BytesIO()
    with zipfile.ZipFile(output, "w", method) as archive:
        archive.writestr(zipfile.ZipInfo("top/a.txt"), "some text " * 20, method)
    return output.getvalue()


def targets() -> dict[str, tuple[Callable[[bytes], None], list[bytes]]]:
    shapes = [
        {"label": "a", "shape_type": kind, "points": points, "group_id": 1}
        for kind, points in (("polygon", [[1, 1], [9, 1], [9, 9]]), ("circle", [[8, 8], [9, 9]]))
    ]
    patch = base64.b64encode(_picture("PNG")).decode()
    shapes.append({"label": "b", "shape_type": "mask", "points": [[0, 0], [23, 15]], "mask": patch})
    document = {"shapes": shapes, "flags": {}, "imagePath": "a.jpg", "imageWidth": 24, "imageHeight": 16}
    seeds: dict[Callable[[bytes], None], list[bytes]] = {
        csv: [b"filename;width;height;class;xmin;ymin;xmax;ymax\na.jpg;24;16;a;1,5;2;9;9\n", b"image,label\na.jpg,3\n"],
        cvat: [
            b"<annotations><version>1.1</version><meta><task><labels><label><name>a</name></label></labels></task>"
            b'</meta><image name="a.jpg" width="24" height="16" subset="Train"><tag label="a"/>'
            b'<box label="a" xtl="4" ytl="4" xbr="9" ybr="9" rotation="30" z_order="1"/>'
            b'<polygon label="a" points="1,1;9,1;9,9" group_id="1"/><ellipse label="a" cx="8" cy="8" rx="3" ry="2"/>'
            b'<mask label="a" rle="1, 3, 2" left="9" top="9" width="3" height="2" group_id="1"/></image></annotations>'
        ],
        labelme: [json.dumps(document).encode()],
        mask_classes: [b"sky:0,0,9::\nroad:5,5,5::\n", b"0 sky\n1 road\n", b"name,r,g,b\nsky,0,0,9\n"],
        zip_archive: [_zipped(method) for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA)],
    }
    return {target.__name__: (target, inputs) for target, inputs in seeds.items()}
