"""Fuzz targets for lists of classes and of images, for the names of folders, and for zips."""

import contextlib
import re
import zipfile
from io import BytesIO

from recordkit import storage
from recordkit.core.errors import RecordkitError
from recordkit.core.sample import Location
from recordkit.engine.choosing.exclusions import read_exclusions
from recordkit.layout import class_list, labelmap
from recordkit.sources.inputs import Inputs
from scripts.fuzz import jobs
from scripts.fuzz.mutations import in_json, in_text
from scripts.fuzz.scratch import class_mask, file_with, folder_with, picture
from scripts.fuzz.target import Target


def exclusions(data: bytes) -> None:
    with contextlib.suppress(RecordkitError):
        read = read_exclusions([str(file_with("exclude", data))], Inputs(["a.tfrecord"]))
        read.require_matches([named.demand for named in read.naming(Location("a.tfrecord", 3, 0, "cats/a.jpg", "7"))])


def label_map(data: bytes) -> None:
    try:
        labels = labelmap.read(str(file_with("labels.txt", data)))
    except RecordkitError:
        return
    if labelmap.parse(labels.to_pbtxt().decode()).names != labels.names:
        raise AssertionError("the label map changed on its way through a file")


def labels_txt(data: bytes) -> None:
    """A list that is read can be written, and then gives the same ids."""
    path = file_with(class_list.FILE_NAME, data)
    try:
        labels = class_list.read_beside(str(path.parent))
    except RecordkitError:
        return
    if labels:
        path.write_bytes(class_list.to_text(labels))
        again = class_list.read_beside(str(path.parent))
        if again is None or again.names.keys() != labels.names.keys():
            raise AssertionError(again)


def mask_classes(data: bytes) -> None:
    name = "classes.csv" if data.startswith(b"name") else "classes.txt"
    mask = class_mask("RGB" if len(data) % 2 else "L")
    folder = folder_with({name: data, "images/a.jpg": picture(), "masks/a.png": mask})
    jobs.convert(folder, **jobs.one_of([{}, {"to": "voc"}, {"to": "coco", "task": "detection"}], data))


def folder_names(data: bytes) -> None:
    """Each line is the path of an image, so that this tries class folders, split folders and folders of masks."""
    stems = re.findall(r"(?m)^(?:\w[\w -]{0,40}/){0,4}\w[\w -]{0,40}(?=\.png$)", data.decode(errors="replace"))
    files = {f"{stem}.png": picture("PNG", angle=30 * number) for number, stem in enumerate(stems[:12])}
    jobs.convert(folder_with(files | {name: class_mask() for name in files if "mask" in name}))


def zip_archive(data: bytes) -> None:
    with contextlib.suppress(RecordkitError):
        for file in storage.walk(storage.as_folder(str(file_with("a.zip", data)))).values():
            storage.read_bytes(file.path)
            storage.RangeReader(file).read(3, 100)


def _zipped(method: int) -> bytes:
    output = BytesIO()
    with zipfile.ZipFile(output, "w", method) as archive:
        archive.writestr(zipfile.ZipInfo("top/a.txt"), "some text " * 20, method)
        with archive.open(zipfile.ZipInfo("top/é/b"), "w", force_zip64=True) as member:
            member.write(b"more text")
    return output.getvalue()


def targets() -> list[Target]:
    report = b'{"findings": [{"severity": "error", "file": "a.tfrecord", "offset": 0, "image": "a.jpg"}]}'
    label_maps = [b"item { id: 1 name: 'a' display_name: \"b\" }\nitem { id: 2, name: 'c' x { y: 1 } }", b"cat\ndog\n"]
    class_lists = [b"sky:0,0,0::\nroad:1,1,1::\n", b"0 sky\n1 road\n", b"name,r,g,b\nsky,0,0,0\nroad,1,1,1\n"]
    layouts = [
        b"train/cat/1.png\ntrain/dog/2.png\nval/cat/3.png\nholdout/dog/4.png\n",
        b"images/train/1.png\nmasks/train/1.png\nimages/val/2.png\nmasks/val/2_mask.png\n",
    ]
    methods = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
    return [
        Target(exclusions, [b"cats/a.jpg\r\n7\n", report], in_json),
        Target(label_map, label_maps, in_text),
        Target(labels_txt, [b"0:cat\n1:a:b\n"], in_text),
        Target(mask_classes, class_lists, in_text),
        Target(folder_names, layouts, in_text),
        Target(zip_archive, list(map(_zipped, methods))),
    ]
