"""Fuzz targets for Parquet: its bytes, tables of any shape with Hugging Face's metadata, and dataset cards."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq

from scripts.fuzz import jobs
from scripts.fuzz.mutations import in_json, in_text
from scripts.fuzz.scratch import class_mask, file_with, folder_with, picture
from scripts.fuzz.target import Target

_CLASSES = {"names": ["a", "b"], "_type": "ClassLabel"}
_FEATURES = {"image": {"_type": "Image"}, "label": _CLASSES, "objects": {"category": [_CLASSES]}}
_OBJECTS = {
    "bbox": [[1.0, 2, 8, 9]],
    "category": [1],
    "segmentation": [[[1, 2, 9, 2, 9, 11]]],
    "keypoints": [[3, 3, 2]],
}
_ROWS = [
    {"image": "JPEG", "label": 1, "note": "a"},
    {"image": "JPEG", "image_id": 1, "width": 24, "height": 16, "objects": _OBJECTS},
    {"image": "JPEG", "faces": {"bbox": [[1, 2, 8, 9]]}},
    {"image": "JPEG", "mask": "MASK"},
    {"ids": [1, 2], "weight": 0.5, "steps": [[1.0], [2.0, 3.0]], "pair": {"word": "a"}},
]
_CARD = b"""---
configs:
- {config_name: small, default: true, data_dir: sets, data_files: [{split: test, path: ["**/a.*"]}]}
- config_name: large
  data_files: sets/*.parquet
---
"""


def parquet_file(data: bytes) -> None:
    jobs.audit(file_with("train.parquet", data))


def parquet_table(data: bytes) -> None:
    """The input is JSON: the features, and then the rows, in which the words JPEG and MASK stand for images."""
    try:
        table = _table(data)
    except (pa.ArrowException, ArithmeticError, AttributeError, RecursionError, TypeError, ValueError):
        return
    jobs.convert(file_with("train.parquet", table), **jobs.one_of([{"to": "parquet"}, {}], data))


def dataset_card(data: bytes) -> None:
    table = _table(json.dumps([_FEATURES, _ROWS[0]]).encode())
    jobs.convert(folder_with({"README.md": data, "sets/a.parquet": table, "sets/b.parquet": table}))


def _table(data: bytes) -> bytes:
    features, *rows = json.loads(data)
    for number, row in enumerate(rows):
        for key in (key for key, value in row.items() if value in ("JPEG", "MASK")):
            row[key] = {"bytes": picture(angle=number) if row[key] == "JPEG" else class_mask(), "path": None}
    metadata, file = {"huggingface": json.dumps({"info": {"features": features}})}, io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows, metadata=metadata), file)
    return file.getvalue()


def targets() -> list[Target]:
    seeds = [json.dumps([_FEATURES, row, row]).encode() for row in _ROWS]
    return [
        Target(parquet_file, list(map(_table, seeds))),
        Target(parquet_table, seeds, in_json),
        Target(dataset_card, [_CARD], in_text),
    ]
