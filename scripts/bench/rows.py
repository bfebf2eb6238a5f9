"""What is compared with what."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from recordkit.tfrecord import parse_example, read_records
from scripts.bench.data import Data
from scripts.bench.measure import Command

Work = Callable[[dict[str, Any]], object]
"""What a run has done, from what it printed and wrote."""


class Row(NamedTuple):
    title: str
    ours: Command
    target: str
    records: int = 0


class Group(NamedTuple):
    """Rows that share a peer. Of its `settings`, the first is its default and the fastest counts."""

    peer: str
    settings: list[Command]
    rows: list[Row]
    work: Work = lambda result: result["work"] if "work" in result else [result["records"], result["boxes"]]


def program(*arguments: object) -> Command:
    return [sys.executable, "-m", "scripts.bench.programs", *arguments]


def mxnet_program(*arguments: object) -> Command:
    return [os.environ.get("RECORDKIT_MXNET_PYTHON", ".venv/mxnet/bin/python"), *program(*arguments)[1:]]


def recordkit(*arguments: object) -> Command:
    return [sys.executable, "-m", "recordkit", *arguments, "--format", "json"]


def groups(data: Data, output: Path, scale: float) -> dict[str, Callable[[], Group]]:
    """By name. Data is made only for those that are called."""
    images, faces, cores = int(10_000 * scale), int(100_000 * scale), os.cpu_count() or 1

    def convert(count: int, *flags: str) -> Command:
        return recordkit(
            "coco2tfrecord", data.coco(count) / "instances_train.json", "-o", output, "--shards", 16, *flags
        )

    def garden(count: int, *flags: str) -> list[Command]:
        return [
            program("garden", data.coco(count), output, *setting, *flags) for setting in ([], ["--num_processes=0"])
        ]

    def written(result: dict[str, Any]) -> object:
        """The images. Boxes are not compared: the peer drops those that overshoot, and recordkit clips them."""
        records = map(parse_example, read_records(output))
        return sorted((r["image/source_id"], r["image/key/sha256"], "image/object/mask" in r) for r in records)

    def epoch(workers: int, target: str) -> Group:
        row = Row(
            f"`MXRecordDataset`, {workers} workers", program("recordkit_epoch", data.faces(faces // 2), workers), target
        )
        return Group("mxnet in a Dataset", [mxnet_program("mxnet_epoch", data.faces(faces // 2), workers)], [row])

    def index() -> Group:
        pack = data.sparse_pack(int(17_091_657 * scale), int(360_232 * scale))
        rows = [
            Row("Opening Glint360K's index", program("recordkit_open", pack, output), "5x, 0.4 GB"),
            Row("the same, cached", program("recordkit_open", pack, data.root / "cache"), "100x"),
        ]
        return Group("`MXIndexedRecordIO`", [mxnet_program("mxnet_open", pack)], rows)

    def shards(decode: str, count: int) -> Group:
        folder, kinds = data.shards(count), ("TFRecordDataset", "TFRecordStream")
        rows = [Row(f"`{kind}`, {decode}", program("recordkit_shards", folder, decode, kind), "1x") for kind in kinds]
        return Group("`tfrecord` package", [program("tfrecord_package", folder, decode)], rows)

    def pack(title: str, listing: Path) -> Group:
        return Group(
            "`im2rec.py --pass-through`",
            [mxnet_program("im2rec", listing, output, threads) for threads in (1, cores)],
            [Row(f"`pack --fast`, {title}", recordkit("pack", listing, "-o", output / "train.rec", "--fast"), "2x")],
            lambda result: [hash((output / f"train.{suffix}").read_bytes()) for suffix in ("rec", "idx")],
        )

    def driver() -> Group:
        annotations = data.coco(images) / "instances_train.json"
        converting = program("ray_driver", "coco2tfrecord", annotations, output)
        auditing = program("ray_driver", "audit", data.shards(images))
        rows = [
            Row("Ray driver, `coco2tfrecord`", converting, "", images),
            Row("Ray driver, `audit`", auditing, "", images),
        ]
        return Group("", [], rows)

    def growth(title: str, command: Callable[[int], Command], count: int) -> Group:
        return Group(
            "", [], [Row(f"{title}, {size:,} records", command(size), "", size) for size in (count, 10 * count)]
        )

    return {
        "convert": lambda: Group(
            "Model Garden's script",
            garden(images),
            [
                Row("`coco2tfrecord`", convert(images), "2.2x, a tenth of the memory"),
                Row("`coco2tfrecord --fast`", convert(images, "--fast"), "6x"),
            ],
            written,
        ),
        "masks": lambda: Group(
            "Model Garden's script",
            garden(images // 10, "--include_masks"),
            [Row("`coco2tfrecord --masks`", convert(images // 10, "--masks"), "5x")],
            written,
        ),
        "audit": lambda: Group(
            "`tf.data`, decoding",
            [program("tf_data", data.shards(images))],
            [Row("`audit`", recordkit("audit", data.shards(images)), "1.6x")],
        ),
        "audit-fast": lambda: Group(
            "`tf_record_iterator` loop",
            [program("tf_loop", data.shards(images))],
            [Row("`audit --fast`", recordkit("audit", data.shards(images), "--fast"), "3x")],
        ),
        "audit-table": lambda: Group(
            "`tf_record_iterator` loop",
            [program("tf_loop", data.table(10 * faces))],
            [Row("`audit`, tabular records", recordkit("audit", data.table(10 * faces)), "1x")],
        ),
        "faces": lambda: epoch(0, "4x"),
        "faces-workers": lambda: epoch(2, "3x"),
        "index": index,
        "features": lambda: shards("features", images),
        "decoded": lambda: shards("decoded", images // 5),
        "pack-faces": lambda: pack("faces", data.face_files(faces) / "train.lst"),
        "pack-photos": lambda: pack("photos", data.photo_list(images)),
        "imports": lambda: Group(
            "",
            [],
            [
                Row("`import tensorflow` alone", program("import_only", "tensorflow"), ""),
                Row("`import mxnet` alone", mxnet_program("import_only", "mxnet"), ""),
            ],
        ),
        "driver": driver,
        "growth-convert": lambda: growth(
            "`coco2tfrecord`", lambda n: [*convert(n), "--shards", max(2, 16 * n // images)], images
        ),
        "growth-faces": lambda: growth("`audit` of faces", lambda count: recordkit("audit", data.faces(count)), faces),
    }
