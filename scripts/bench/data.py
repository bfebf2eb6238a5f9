"""The benchmark's data, made once from any COCO folder and repeated up to size."""

import functools
import json
import os
import random
import shutil
import subprocess
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import recordkit
from recordkit import recordio
from recordkit.commands.index import index
from recordkit.containers.index_text import write_pairs
from recordkit.parallel import Runner
from recordkit.sources.catalog import detect
from recordkit.sources.coco import reader as coco
from recordkit.sources.dataset import ReadOptions
from recordkit.tfrecord import RecordWriter, serialize_example
from scripts.bench.steps import write_episodes
from scripts.bench.viewing import write_small_faces

RELEASES = {"0.1": "935a033", "0.2": "d522acb"}
FACES_PER_IDENTITY = 50
_DISTINCT_FACES = 2000
_DISTINCT_IMAGES = 10_000  # Further ones are hard links.


def _numbered(jpeg: bytes, number: int) -> bytes:
    """The same picture with a comment after its first segment, so that it is no duplicate."""
    if not jpeg.startswith(b"\xff\xd8"):
        return jpeg
    end = 4 + int.from_bytes(jpeg[4:6], "big")
    return jpeg[:end] + b"\xff\xfe\x00\x0a" + b"%08d" % number + jpeg[end:]


def _enlarged(photo: bytes, size: tuple[int, int]) -> bytes:
    pixels = np.asarray(Image.open(BytesIO(photo)).convert("RGB").resize(size), np.int16)
    grain, output = np.random.default_rng(0).integers(-4, 5, (size[1], size[0], 1), np.int16), BytesIO()
    Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(output, "JPEG", quality=92)
    return output.getvalue()


class Data:
    def __init__(self, source: Path, root: Path) -> None:
        self.root = root
        self._path = next(path for kind, path in detect(str(source)) if kind.name == "coco")

    def coco(self, count: int) -> Path:
        """A folder with instances_train.json and images/."""

        def make(folder: Path) -> None:
            (folder / "images").mkdir()
            document, originals = self._source
            images: list[dict[str, Any]] = []
            annotations: list[dict[str, Any]] = []
            for number in range(count):
                image, file, objects = originals[number % min(len(originals), _DISTINCT_IMAGES)]
                name, twin = f"{number:08}.jpg", number - _DISTINCT_IMAGES + _DISTINCT_IMAGES % len(originals)
                if number < _DISTINCT_IMAGES or len(originals) > _DISTINCT_IMAGES:
                    (folder / "images" / name).write_bytes(_numbered(file.read_bytes(), number))
                else:
                    os.link(folder / "images" / f"{twin:08}.jpg", folder / "images" / name)
                images.append(image | {"id": number + 1, "file_name": name})
                for entry in objects:
                    annotations.append(
                        {"iscrowd": 0, "area": 1.0} | entry | {"id": len(annotations) + 1, "image_id": number + 1}
                    )
            content = {"images": images, "annotations": annotations, "categories": document["categories"]}
            (folder / "instances_train.json").write_text(json.dumps(content, separators=(",", ":")))

        return self._once(f"coco-{count}", make)

    def shards(self, count: int) -> Path:
        def make(folder: Path) -> None:
            recordkit.coco2tfrecord(self.coco(count) / "instances_train.json", folder, shards=16, fast=True, quiet=True)
            index(folder, quiet=True)

        return self._once(f"shards-{count}", make)

    def table(self, count: int) -> Path:
        """Records like those of a taxi-trip table: 18 single values."""

        def make(folder: Path) -> None:
            generator = random.Random(0)
            makers = (generator.random, lambda: generator.randrange(10_000), lambda: f"name {generator.randrange(99)}")
            rows = [serialize_example({f"column_{n}": makers[n % 3]() for n in range(18)}) for _ in range(10_000)]
            with RecordWriter(folder / "table.tfrecord") as writer:
                for number in range(count):
                    writer.write(rows[number % len(rows)])

        return self._once(f"table-{count}", make)

    def parquet(self, source: Path) -> Path:
        return self._once(
            f"{source.name}-parquet", lambda out: recordkit.convert(source, out, to="parquet", fast=True, quiet=True)
        )

    def faces(self, count: int) -> Path:
        """An InsightFace pack of 112 px crops."""

        def make(folder: Path) -> None:
            starts = range(1, count + 1, FACES_PER_IDENTITY)
            with recordio.MXIndexedRecordIO(folder / "train.idx", folder / "train.rec", "w") as writer:
                for key, face in enumerate(self._faces(count), 1):
                    writer.write_idx(key, recordio.pack((0, (key - 1) // FACES_PER_IDENTITY, key, 0), face))
                writer.write_idx(0, recordio.pack((0, [count + 1, count + 1 + len(starts)], 0, 0), b""))
                for key, start in enumerate(starts, count + 1):
                    writer.write_idx(
                        key, recordio.pack((0, [start, min(start + FACES_PER_IDENTITY, count + 1)], key, 0), b"")
                    )

        return self._once(f"faces-{count}", make)

    def small_faces(self, count: int) -> Path:
        """The same, shrunk so that millions fit on any disk."""
        return self._once(f"small-faces-{count}", lambda folder: write_small_faces(folder, [*self._faces(500)], count))

    def shuffled_faces(self, count: int) -> Path:
        """The same crops as a pack of images alone, which DALI needs."""
        return self._once(
            f"shuffled-{count}",
            lambda folder: recordkit.pack(self.faces(count), folder / "train.rec", shuffle=True, fast=True, quiet=True),
        )

    def classified(self, count: int, size: tuple[int, int] | None = None) -> Path:
        """Shards of the photos with a class each. With `size`, they are enlarged and given a camera's grain."""

        def make(folder: Path) -> None:
            photos = [file.read_bytes() for _, file, _ in self._source[1][: count if size is None else 8]]
            photos = photos if size is None else [_enlarged(photo, size) for photo in photos]
            for shard in range(4):
                with RecordWriter(folder / f"train-{shard:05}-of-00004.tfrecord") as writer:
                    for number in range(shard, count, 4):
                        image = _numbered(photos[number % len(photos)], number)
                        writer.write(serialize_example({"image/encoded": image, "image/class/label": number % 80}))
            index(folder, quiet=True)

        return self._once(f"classified-{count}-{size and size[0]}", make)

    def tiny_coco(self, count: int) -> Path:
        """A COCO file of 32 px images with seven boxes each, where the annotations are all the work."""

        def make(folder: Path) -> None:
            (folder / "images").mkdir()
            jpeg, draw = BytesIO(), random.Random(0)
            Image.effect_noise((32, 32), 40).convert("RGB").save(jpeg, "JPEG")
            images = [{"id": n, "file_name": f"{n:012}.jpg", "width": 32, "height": 32} for n in range(count)]
            for number in range(count):
                (folder / "images" / f"{number:012}.jpg").write_bytes(_numbered(jpeg.getvalue(), number))
            boxes = [
                {"id": n + 1, "image_id": n % count, "category_id": draw.randint(1, 80), "area": 128.6, "iscrowd": 0}
                | {"bbox": [round(draw.uniform(0, 15), 2), round(draw.uniform(0, 15), 2), 10.5, 12.25]}
                for n in range(7 * count)
            ]
            classes = [{"id": n, "name": f"class {n}"} for n in range(1, 81)]
            document = {"images": images, "annotations": boxes, "categories": classes}
            (folder / "instances_train.json").write_text(json.dumps(document))

        return self._once(f"tiny-coco-{count}", make) / "instances_train.json"

    def episodes(self, count: int, image_format: str) -> Path:
        photos = [file for _, file, _ in self._source[1]]
        return self._once(
            f"episodes-{count}-{image_format}", lambda folder: write_episodes(folder, photos, count, image_format)
        )

    def release(self, version: str) -> Path:
        """A folder that holds an earlier release's package, out of the repository's history."""

        def make(folder: Path) -> None:
            command = ["git", "archive", RELEASES[version], "recordkit"]
            archive = subprocess.run(command, capture_output=True, check=True)
            subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)

        return self._once(f"release-{version}", make)

    def face_files(self, count: int) -> Path:
        """Class folders of 112 px crops, and train.lst."""

        def make(folder: Path) -> None:
            lines = []
            for number, face in enumerate(self._faces(count)):
                name = f"{number // FACES_PER_IDENTITY}/{number}.jpg"
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_bytes(face)
                lines.append(f"{number}\t{number // FACES_PER_IDENTITY}\t{name}\n")
            (folder / "train.lst").write_text("".join(lines))

        return self._once(f"face-files-{count}", make)

    def photo_list(self, count: int) -> Path:
        """A .lst of the COCO images."""
        path = self.coco(count) / "train.lst"
        path.write_text("".join(f"{number}\t{number % 80}\timages/{number:08}.jpg\n" for number in range(count)))
        return path

    def sparse_pack(self, images: int, identities: int) -> Path:
        """A whole index, over a sparse .rec that holds only the records that opening it looks at."""

        def make(folder: Path) -> None:
            face, after = next(self._faces(1)), images + 1
            keys = np.concatenate([np.arange(1, after), [0], np.arange(after, after + identities)])
            offsets = np.arange(len(keys)) * 7000
            write_pairs(str(folder / "train.idx"), keys, offsets, "\t")
            with open(folder / "train.rec", "wb") as pack:
                for line in (*range(40), *range(images - 9, images + 9), len(keys) - 1):
                    key = int(keys[line])
                    label = 0 if 0 < key < after else [1, 2] if key else [after, after + identities]
                    with recordio.MXRecordIO(folder / "one", "w") as writer:
                        writer.write(recordio.pack((0, label, key, 0), b"" if label else face))
                    pack.seek(offsets[line])
                    pack.write((folder / "one").read_bytes())

        return self._once(f"sparse-{images}", make)

    def _once(self, name: str, make: Callable[[Path], object]) -> Path:
        folder, ready = self.root / name, self.root / f"{name}.ready"
        if not ready.exists() or ready.read_text() != self._path:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            make(folder)
            ready.write_text(self._path)
        return folder

    @functools.cached_property
    def _source(self) -> tuple[dict[str, Any], list[tuple[dict[str, Any], Path, list[dict[str, Any]]]]]:
        """The document, and each image that has boxes with its file and annotations."""
        document = json.loads(Path(self._path).read_bytes())
        (samples,) = coco.read(self._path, ReadOptions(), Runner(1)).splits.values()
        objects: dict[Any, list[dict[str, Any]]] = {}
        for entry in document["annotations"]:
            objects.setdefault(entry["image_id"], []).append(entry)
        pairs = zip(document["images"], samples, strict=True)
        return document, [
            (i, Path(s.image_file.path), objects[i["id"]]) for i, s in pairs if s.image_file and s.objects
        ]

    def _faces(self, count: int) -> Iterator[bytes]:
        generator, crops = random.Random(0), []
        photos = [Image.open(file).convert("RGB") for _, file, _ in self._source[1][:50]]
        for _ in range(min(count, _DISTINCT_FACES)):
            photo, output = generator.choice(photos), BytesIO()
            side = min(160, *photo.size)
            left, top = (generator.randint(0, length - side) for length in photo.size)
            photo.resize((112, 112), box=(left, top, left + side, top + side)).save(output, "JPEG", quality=95)
            crops.append(output.getvalue())
        return (_numbered(crops[number % len(crops)], number) for number in range(count))
