"""Fuzz targets for shards and packs: their framing, their records, and their indexes."""

import contextlib
import gzip
import json
import os
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from recordkit import storage
from recordkit.containers import cache, index_text, recordio, tfrecord
from recordkit.containers.files import sniff
from recordkit.core.sample import StoredFile
from recordkit.tfrecord import serialize_example
from scripts.fuzz import jobs
from scripts.fuzz.mutations import in_json, in_text
from scripts.fuzz.scratch import class_mask, file_with, folder_with, picture
from scripts.fuzz.target import Target

_BOXES = {f"image/object/bbox/{key}": [0.2 + 0.5 * ("max" in key)] * 2 for key in ("xmin", "ymin", "xmax", "ymax")}
_IMAGE = {"image/encoded": "JPEG", "image/format": "jpeg", "image/width": 24, "image/height": 16}
_RECORDS: list[dict[str, Any]] = [
    _IMAGE | _BOXES | {"image/object/class/label": [1, 2], "image/object/mask": ["MASK", "MASK"]},
    _IMAGE | _BOXES | {"image/object/class/label": [1, 1], "image/object/class/text": ["a", "a"]},
    _IMAGE | _BOXES | {"image/object/bbox/label": [1, 2], "image/shape": [16, 24, 3]},
    _IMAGE | {"image/class/label": 0, "image/class/text": "a", "image/filename": "a.jpg", "image/source_id": "1"},
    _IMAGE | {"image/segmentation/class/encoded": "MASK", "image/segmentation/class/format": "png"},
    {"image": "PNG", "label": 1, "objects/bbox": [0.1, 0.1, 0.5, 0.5], "objects/label": [0]},
    {"image_raw": "x" * 12, "height": 2, "width": 2, "depth": 3, "label": 1},
    {"ids": [1, 2, 3], "weight": 0.5, "word": "a", "steps": [[1.0], [2.0, 3.0]]},
]
_CONVERSIONS: list[jobs.Options] = [{"to": to} for to in ("tfrecord", "rec", "coco", "voc", "yolo", "folders")]


def framing(data: bytes) -> None:
    """A scan accounts for each byte once, whatever the damage."""
    for name in ("a.tfrecord", "a.rec"):
        file, reached = sniff(_stored(file_with(name, data))), 0
        for start, end, _ in () if file.defect else file.scan():
            if not reached == start <= end:
                raise AssertionError(reached, start, end)
            reached = end


def damaged_file(data: bytes) -> None:
    jobs.repair(file_with("a.rec" if data.startswith(recordio.MAGIC) else "a.tfrecord", data))


def example(data: bytes) -> None:
    """The input is one payload, which gets sound framing."""
    jobs.repair(file_with("a.tfrecord", _shard([data])))


def shard(data: bytes) -> None:
    """The input is JSON: a list that has the features of each record."""
    try:
        payloads = [_payload(features) for features in json.loads(data)]
    except (ArithmeticError, AttributeError, RecursionError, TypeError, ValueError):
        return
    _run_a_job(file_with("train.tfrecord", _shard(payloads)), data)


def pack(data: bytes) -> None:
    """The input is JSON: a list that has the key, the labels and the image of each record."""
    try:
        files = _pack(json.loads(data))
    except (ArithmeticError, RecursionError, TypeError, ValueError, struct.error):
        return
    _run_a_job(folder_with(files) / "train.rec", data)


def index_file(data: bytes) -> None:
    with contextlib.suppress(index_text.BadIndexError):
        list(index_text.read_pairs(_stored(file_with("a.idx", data))))


def index_cache(data: bytes) -> None:
    """Whatever happens to a file of the cache, the columns come back as they were built."""
    folder = folder_with({"a.rec": b"a"})
    sources, earlier = [_stored(folder / "a.rec")], os.environ.get(cache.CACHE_VARIABLE, "")
    os.environ[cache.CACHE_VARIABLE] = str(folder / "cache")
    try:
        cache.cached("fuzz", sources, lambda: [{"keys": [3, 5]}])
        files = sorted(folder.glob("cache/*/*/*/*"))
        path = files[len(data) % len(files)]
        status = path.stat()
        path.write_bytes(data)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        keys = cache.cached("fuzz", sources, lambda: [{"keys": [3, 5]}])["keys"].tolist()
    finally:
        os.environ[cache.CACHE_VARIABLE] = earlier
    if keys != [3, 5]:
        raise AssertionError(keys)


def manifest(data: bytes) -> None:
    jobs.audit(folder_with({"recordkit.json": data, "a-00000-of-00001.tfrecord": _shard([_payload({"a": 1})])}))


def _run_a_job(path: Path, data: bytes) -> None:
    if len(data) % 3 == 0:
        jobs.repair(path)
    elif len(data) % 3 == 1:
        jobs.convert(path, **jobs.one_of(_CONVERSIONS, data))
    else:
        jobs.audit(path, **jobs.one_of([{}, {"near_duplicates": True}, {"num_classes": 2}, {"fast": True}], data))


def _stored(path: Path) -> StoredFile:
    return storage.stat(str(path)) or StoredFile(str(path), 0)


def _with_images(value: Any, number: int = 0) -> Any:
    """In an input, a word such as JPEG stands for a sound image."""
    if isinstance(value, list):
        return [_with_images(item, number) for item in value]
    if value in ("JPEG", "PNG"):
        return picture(value, angle=40 * number)
    return class_mask() if value == "MASK" else value


def _payload(features: dict[str, Any]) -> bytes:
    return serialize_example({key: _with_images(value) for key, value in features.items()})


def _shard(payloads: Iterable[bytes]) -> bytes:
    data = bytearray()
    writer = tfrecord.Writer(data.extend, None)
    for payload in payloads:
        writer.write(payload)
    writer.finish()
    return bytes(data)


def _pack(records: Iterable[Any]) -> dict[str, bytes]:
    data = index = b""
    for number, (key, labels, image) in enumerate(records):
        body = _with_images(image, number % 9)
        index += f"{key}\t{len(data)}\n".encode()
        data += recordio.frame(recordio.pack(labels, key, body if isinstance(body, bytes) else str(body).encode()))
    return {"train.rec": data, "train.idx": index}


def targets() -> list[Target]:
    packs: list[list[Any]] = [
        [[0, 0, "JPEG"], [1, 1, "PNG"], [2, 1, "JPEG"]],
        [[1, 0, "JPEG"], [2, 0, "JPEG"], [3, 1, "JPEG"], [0, [4, 6], ""], [4, [1, 3], ""], [5, [3, 4], ""]],
        [[key, [2, 5, 0, 0.1, 0.1, 0.5, 0.5, 1, 0.2, 0.2, 0.9, 0.9], "JPEG"] for key in (0, 1)],
    ]
    small_shard = _shard(_payload({"a": number}) for number in range(4))
    small_pack = _pack([[0, 0, "a"], [1, [1, 2], "b"]])["train.rec"] + recordio.frame(b"four" + recordio.MAGIC * 2)
    files = [small_shard, gzip.compress(small_shard, mtime=0), zlib.compress(small_shard), small_pack]
    listed = {"file": "a-00000-of-00001.tfrecord", "records": 1, "size": 30, "digest": ""}
    series = {"shards": [listed], "numbered": [1, 2], "left_out": ["b"], "options": {"masks": True}}
    return [
        Target(framing, files),
        Target(damaged_file, [*files, _pack(packs[1])["train.rec"], _shard(map(_payload, _RECORDS[:2]))]),
        Target(example, list(map(_payload, _RECORDS))),
        Target(shard, [json.dumps([record] * 2).encode() for record in _RECORDS], in_json),
        Target(pack, [json.dumps(records).encode() for records in packs], in_json),
        Target(index_file, [b"1\t0\n2\t40\n0\t80\n", b"0 19\r\n19 19"], in_text),
        Target(index_cache, [struct.pack("<2q", 3, 6) + b"\0", b"version 2\nkeys.int64 16 0 0\n"]),
        Target(manifest, [json.dumps({"version": 1, "series": {"a": series}}).encode()], in_json),
    ]
