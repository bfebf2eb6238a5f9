"""What is compared with what."""

import os
import shlex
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
    records: int = 0


class Group(NamedTuple):
    """Rows that share a peer. The fastest of its `settings` counts."""

    peer: str
    settings: list[Command]
    rows: list[Row]
    work: Work = lambda result: result["work"] if "work" in result else [result["records"], result["boxes"]]


def program(*arguments: object) -> Command:
    return [sys.executable, "-m", "scripts.bench.programs", *arguments]


def mxnet_program(*arguments: object) -> Command:
    return [os.environ.get("RECORDKIT_MXNET_PYTHON", ".venv/mxnet/bin/python"), *program(*arguments)[1:]]


def loader(*arguments: object) -> Command:
    return [sys.executable, "-m", "scripts.bench.loaders", *arguments]


def dali(*arguments: object) -> list[Command]:
    """With a thread for each core, and with one more."""
    python, cores = os.environ.get("RECORDKIT_DALI_PYTHON", ".venv/dali/bin/python"), os.cpu_count() or 1
    return [[python, *loader("dali", *arguments, threads)[1:]] for threads in (cores, cores + 1)]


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

    def epoch(workers: int) -> Group:
        row = Row(f"`MXRecordDataset`, {workers} workers", program("recordkit_epoch", data.faces(faces // 2), workers))
        return Group("mxnet in a Dataset", [mxnet_program("mxnet_epoch", data.faces(faces // 2), workers)], [row])

    def index() -> Group:
        pack = data.sparse_pack(int(17_091_657 * scale), int(360_232 * scale))
        rows = [
            Row("Opening Glint360K's index", program("recordkit_open", pack, output)),
            Row("the same, cached", program("recordkit_open", pack, data.root / "cache")),
        ]
        return Group("`MXIndexedRecordIO`", [mxnet_program("mxnet_open", pack)], rows)

    def shards(decode: str, count: int) -> Group:
        folder, kinds = data.shards(count), ("TFRecordDataset", "TFRecordStream")
        rows = [Row(f"`{kind}`, {decode}", program("recordkit_shards", folder, decode, kind)) for kind in kinds]
        return Group("`tfrecord` package", [program("tfrecord_package", folder, decode)], rows)

    def pack(title: str, listing: Path) -> Group:
        return Group(
            "`im2rec.py --pass-through`",
            [mxnet_program("im2rec", listing, output, threads) for threads in (1, cores)],
            [Row(f"`pack --fast`, {title}", recordkit("pack", listing, "-o", output / "train.rec", "--fast"))],
            lambda result: [hash((output / f"train.{suffix}").read_bytes()) for suffix in ("rec", "idx")],
        )

    def loading(title: str, peer: str, folder: Path, batch: int, side: int = 0) -> Group:
        ratios = (1, 4) if side > 500 else (1,)  # Only photos of one large size allow one ratio for all.
        settings = (
            dali(folder, batch, side)
            if peer == "DALI"
            else [loader("tf_images", folder, batch, side, ratio, "antialias" in peer) for ratio in ratios]
        )
        rows = [Row(f"`BatchLoader`, {title}", loader("batch_loader", folder, batch, side))]
        if peer == "`tf.data`":
            rows.append(Row("the same, `antialias=False`", loader("batch_loader", folder, batch, side, False)))
        return Group(peer, settings, rows)

    def steps(title: str, episodes: int, image_format: str, batches: int = 0) -> Group:
        """The peer decodes with a thread for each core, with twice as many, and as it chooses."""

        def command(name: str, last: object) -> Command:
            return [
                sys.executable,
                "-m",
                "scripts.bench.steps",
                name,
                data.episodes(episodes, image_format),
                batches,
                last,
            ]

        rows = [
            Row(f"`StepDataset`, {title}", command("step_loader", data.root / "cache")),
            Row("the same, with the index yet to be made", command("step_loader", output)),
        ]
        return Group("`tf.data`", [command("tf_steps", threads) for threads in (cores, 2 * cores, -1)], rows)

    def photos(peer: str) -> Group:
        return loading("photos to 224×224", peer, data.classified(images // 4), 64, 224)

    def large_photos(peer: str) -> Group:
        return loading(
            "12-megapixel photos to 640×640", peer, data.classified(max(16, images // 100), (4000, 3000)), 8, 640
        )

    def since_release(title: str, command: Command, version: str = "0.1") -> Group:
        # Python imports from its working folder first.
        released = ["env", "-C", data.release(version), f"PYTHONPATH={Path.cwd()}", *command]
        return Group(f"recordkit {version}", [released], [Row(title, command)])

    def parquet(title: str, source: Path) -> Group:
        def fast(path: Path, to: str) -> Command:
            return recordkit("convert", path, "-o", output, "--to", to, "--fast")

        rows = [
            Row(f"`convert --fast`, {title} to Parquet", fast(source, "parquet")),
            Row(f"`convert --fast`, {title} from Parquet", fast(data.parquet(source), "tfrecord")),
        ]
        return Group("Resharding", [fast(source, "tfrecord")], rows)

    def comparison() -> Group:
        packs = data.faces(faces), data.shuffled_faces(faces)
        audits = (shlex.join(map(str, recordkit("audit", pack, "--fast"))) for pack in packs)
        row = Row("`diff`, a pack of faces and its shuffled copy", recordkit("diff", *packs))
        return Group("`audit --fast` of both", [["sh", "-c", " > /dev/null && ".join(audits)]], [row])

    def viewing(name: str, title: str) -> Group:
        pack = data.small_faces(50 * faces)
        command: Command = [sys.executable, "-m", "scripts.bench.viewing", name, pack, output]
        return Group("", [], [Row(f"`view` of {50 * faces:,} faces: {title}", command)])

    def driver() -> Group:
        annotations = data.coco(images) / "instances_train.json"
        converting = program("ray_driver", "coco2tfrecord", annotations, output)
        auditing = program("ray_driver", "audit", data.shards(images))
        rows = [
            Row("Ray driver, `coco2tfrecord`", converting, images),
            Row("Ray driver, `audit`", auditing, images),
        ]
        return Group("", [], rows)

    def growth(title: str, command: Callable[[int], Command], count: int) -> Group:
        return Group("", [], [Row(f"{title}, {size:,} records", command(size), size) for size in (count, 10 * count)])

    return {
        "convert": lambda: Group(
            "Model Garden's script",
            garden(images),
            [
                Row("`coco2tfrecord`", convert(images)),
                Row("`coco2tfrecord --fast`", convert(images, "--fast")),
            ],
            written,
        ),
        "masks": lambda: Group(
            "Model Garden's script",
            garden(images // 10, "--include_masks"),
            [Row("`coco2tfrecord --masks`", convert(images // 10, "--masks"))],
            written,
        ),
        "audit": lambda: Group(
            "`tf.data`, decoding",
            [program("tf_data", data.shards(images))],
            [Row("`audit`", recordkit("audit", data.shards(images)))],
        ),
        "audit-fast": lambda: Group(
            "`tf_record_iterator` loop",
            [program("tf_loop", data.shards(images))],
            [Row("`audit --fast`", recordkit("audit", data.shards(images), "--fast"))],
        ),
        "audit-episodes": lambda: Group(
            "", [], [Row("`audit`, 300 episodes", recordkit("audit", data.episodes(300, "jpeg")))]
        ),
        "audit-table": lambda: Group(
            "`tf_record_iterator` loop",
            [program("tf_loop", data.table(10 * faces))],
            [Row("`audit`, tabular records", recordkit("audit", data.table(10 * faces)))],
        ),
        "faces": lambda: epoch(0),
        "faces-workers": lambda: epoch(2),
        "loader-faces": lambda: loading("112 px faces", "DALI", data.shuffled_faces(faces // 2), 128),
        "loader-photos-dali": lambda: photos("DALI"),
        "loader-photos-tf": lambda: photos("`tf.data`, antialiased"),
        "loader-photos-tf-plain": lambda: photos("`tf.data`"),
        "loader-large-dali": lambda: large_photos("DALI"),
        "loader-large-tf": lambda: large_photos("`tf.data`, antialiased"),
        "steps": lambda: steps("shuffled steps with a JPEG", 300, "jpeg"),
        "steps-png": lambda: steps("shuffled steps with a PNG", max(4, int(100 * scale)), "png"),
        "steps-first": lambda: steps("the first batch", 300, "jpeg", 1),
        "tables": lambda: Group(
            "`tf.data`",
            [loader("tf_table", data.table(10 * faces))],
            [Row("`read_batches`", loader("read_batches", data.table(10 * faces)))],
        ),
        "reshard": lambda: Group(
            "`cp -r`",
            [loader("copy", data.shards(images), output)],
            [Row("`convert --fast`, shuffling and resharding", loader("reshard", data.shards(images), output))],
        ),
        "parquet": lambda: parquet("photos", data.shards(images)),
        "parquet-table": lambda: parquet("tabular records", data.table(10 * faces)),
        "growth-parquet": lambda: growth(
            "`convert --to parquet`",
            lambda count: recordkit("convert", data.shards(count), "-o", output, "--to", "parquet", "--fast"),
            images // 10,
        ),
        "release-table": lambda: since_release("`audit`, tabular records", recordkit("audit", data.table(10 * faces))),
        "release-faces": lambda: since_release("`audit`, faces", recordkit("audit", data.faces(faces))),
        "release-faces-fast": lambda: since_release(
            "`audit --fast`, faces", recordkit("audit", data.faces(faces), "--fast")
        ),
        "release-photos": lambda: since_release("`audit`, photos", recordkit("audit", data.shards(images))),
        "release-convert": lambda: since_release("`coco2tfrecord`", convert(images)),
        "release-convert-fast": lambda: since_release("`coco2tfrecord --fast`", convert(images, "--fast")),
        "release-photos-fast": lambda: since_release(
            "`audit --fast`, photos", recordkit("audit", data.shards(images), "--fast")
        ),
        "release-start": lambda: since_release("`audit`, 24 photos", recordkit("audit", data.shards(24))),
        "release-tiny": lambda: since_release(
            "`convert`, tiny images", recordkit("convert", data.tiny_coco(2 * faces), "-o", output), "0.2"
        ),
        "release-driver": lambda: since_release(
            "The driver's share of that", program("local_driver", data.tiny_coco(2 * faces), output), "0.2"
        ),
        "diff": comparison,
        "index": index,
        "features": lambda: shards("features", images),
        "decoded": lambda: shards("decoded", images // 5),
        "pack-faces": lambda: pack("faces", data.face_files(faces) / "train.lst"),
        "pack-photos": lambda: pack("photos", data.photo_list(images)),
        "imports": lambda: Group(
            "",
            [],
            [
                Row("`import tensorflow` alone", program("import_only", "tensorflow")),
                Row("`import mxnet` alone", mxnet_program("import_only", "mxnet")),
            ],
        ),
        "view-first": lambda: viewing("first_screen", "the first screen, with Chromium's memory"),
        "view-steps": lambda: viewing("slowest_step", "the slowest filter, sort or jump"),
        "driver": driver,
        "growth-convert": lambda: growth(
            "`coco2tfrecord`", lambda n: [*convert(n), "--shards", max(2, 16 * n // images)], images
        ),
        "growth-faces": lambda: growth("`audit` of faces", lambda count: recordkit("audit", data.faces(count)), faces),
        "growth-copies": lambda: growth(
            "`audit --fast` of faces with a shuffled copy",
            lambda count: recordkit("audit", data.faces(count), data.shuffled_faces(count), "--fast"),
            faces // 2,
        ),
    }
