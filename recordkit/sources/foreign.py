"""Naming a format that recordkit does not read, and the way from it to one that it does."""

from __future__ import annotations

import re
from collections.abc import Iterator

from recordkit import storage
from recordkit.core.sample import StoredFile
from recordkit.sources.finder import image_stems
from recordkit.sources.listings import files_in
from recordkit.sources.source import start_of
from recordkit.sources.tables.columns import table_of_boxes, table_of_classes, why_no_table
from recordkit.sources.tables.given import advice_on_columns

_UNPACK = "Unpack it, or make a zip of it"
_SAVE_IMAGES = "Save its images in a folder for each class, or beside a CSV of their labels"
_BY_SUFFIX = {
    ".tar": ("a tar archive", _UNPACK),
    ".tgz": ("a tar archive", _UNPACK),
    ".rar": ("a RAR archive", _UNPACK),
    ".7z": ("a 7-Zip archive", _UNPACK),
    ".arrow": ("an Arrow file", _SAVE_IMAGES),
    ".h5": ("an HDF5 file", _SAVE_IMAGES),
    ".hdf5": ("an HDF5 file", _SAVE_IMAGES),
    ".mdb": ("an LMDB database", _SAVE_IMAGES),
    ".npz": ("a file of NumPy arrays", _SAVE_IMAGES),
    ".mat": ("a MATLAB file", _SAVE_IMAGES),
    ".xlsx": ("a spreadsheet", "Save it as CSV"),
    ".xls": ("a spreadsheet", "Save it as CSV"),
    ".ods": ("a spreadsheet", "Save it as CSV"),
    ".jsonl": ("JSON Lines", "Export it as COCO"),
    ".ndjson": ("JSON Lines", "Export it as COCO"),
    ".manifest": ("a SageMaker Ground Truth manifest", "Convert it to COCO"),
}
_BY_CONTENT = {
    rb'"_via_\w+"|"shape_attributes"|"regions"\s*:.*"file_attributes"|region_shape_attributes': (
        "an export of the VGG Image Annotator (VIA)",
        "Export it from VIA as COCO",
    ),
    rb'"(from_name|rectanglelabels|polygonlabels|completed_by|annotation_id)"\s*:': (
        "Label Studio's own JSON",
        "Export it from Label Studio as COCO, Pascal VOC or YOLO",
    ),
    rb'"coordinates"\s*:\s*\{': ("Create ML JSON", "Export it as COCO, Pascal VOC or YOLO"),
    rb'"classTitle"\s*:': ("Supervisely JSON", "Export it as COCO"),
    rb'"(box2d|poly2d)"\s*:': ("Scalabel (BDD100K) JSON", "Convert it to COCO"),
    rb'"(dm_format_version|label_id)"\s*:': ("Datumaro JSON", "Export it as COCO"),
    rb"(?im)\.(jpe?g|png)( \d+(,\d+){4})+\s*$": ("a YOLO Keras list", "Export it as COCO, Pascal VOC or YOLOv8"),
    rb"(?im)\.(jpe?g|png)\s*\n\d+\s*\n\d+ \d+ \d+ \d+": ("a list of boxes as WIDER FACE has it", "Convert it to COCO"),
    rb'"FeatureCollection"': ("GeoJSON", "Convert it to COCO"),
    rb"(?m)^\w+ -?[\d.]+ -?\d( -?[\d.]+){12,13}\s*$": ("a KITTI label file", "Convert it to COCO, Pascal VOC or YOLO"),
}
_FLAG_FOR_EACH_CLASS = re.compile(rb"(?im)\.(jpe?g|png)(, ?[01]){2,}\s*$")
_TEXT_SUFFIXES = (".json", ".csv", ".tsv", ".txt", ".xml")
_MOST_TRIED = 20

SUFFIXES = frozenset(_BY_SUFFIX)


def explain(path: str) -> str | None:
    """Sentences that say what the file is, or what the folder holds, and what to do. None if that is not known."""
    if file := storage.stat(path):
        return _explain_file(file)
    return next(filter(None, _explain_folder(files_in(path))), None) if storage.is_folder(path) else None


def has_list_of_boxes(files: storage.Listing) -> bool:
    texts = list(files.ending_in(".txt").values())
    return any(map(_explain_file, texts[:_MOST_TRIED]))


def _explain_folder(files: storage.Listing) -> Iterator[str | None]:
    telling = (*_TEXT_SUFFIXES, *_BY_SUFFIX)
    others = [file for name, file in files.items() if storage.suffix(name) in telling or _is_tar(name)]
    yield from map(_explain_file, others[:_MOST_TRIED])
    stems = image_stems(files)
    for name, file in files.items():
        if storage.suffix(name) == ".zip":
            yield f"{file.path} is a zip; name it, and not its folder."
        elif storage.suffix(name) == ".txt" and storage.stem(name) in stems:
            yield f"If {file.path} is a YOLO label file, add a data.yaml or a classes.txt that names the classes."


def _explain_file(file: StoredFile) -> str | None:
    if not file.size and storage.suffix(file.path) in (".xml", ".csv"):
        return f"{file.path} is empty."
    suffix = ".tar" if _is_tar(file.path) else storage.suffix(file.path)
    start = start_of(file) if suffix in _TEXT_SUFFIXES else b""
    by_content = (known for pattern, known in _BY_CONTENT.items() if re.search(pattern, start))
    if known := _BY_SUFFIX.get(suffix) or next(by_content, None):
        return f"{file.path} is {known[0]}, which recordkit does not read. {known[1]}."
    if suffix == ".csv" and not (table_of_boxes(text := start.decode(errors="replace")) or table_of_classes(text)):
        if _FLAG_FOR_EACH_CLASS.search(start):
            return (
                f"{file.path} has a column for each class, which recordkit does not read. If each image has one class, "
                'export it with a folder for each class, which Roboflow calls "Folder Structure".'
            )
        return f"{file.path} is not read as labels, since {why_no_table(text)}. {advice_on_columns(text)}"
    if suffix == ".xml" and re.search(rb"<annotation[\s>]", start):
        return f"{file.path} is one Pascal VOC annotation; name the dataset's folder."
    return None


def _is_tar(path: str) -> bool:
    return ".tar." in storage.name(path).lower()
