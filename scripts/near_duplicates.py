"""Measures `audit --near-duplicates`: the copies that it finds, the pairs that it makes up, and what it costs.

    python scripts/near_duplicates.py PHOTOS... [--search 1000000]

PHOTOS are folders of photos that all differ. docs/duplicates.md gives the results, and docs/performance.md the cost.
"""

from __future__ import annotations

import argparse
import random
import tempfile
import time
from collections.abc import Callable, Iterable
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance

import recordkit
from recordkit.containers import recordio
from recordkit.images.probe import IMAGE_SUFFIXES
from recordkit.images.search import likely_pairs


def saved(image: Image.Image, image_format: str = "JPEG", quality: int = 90) -> bytes:
    output = BytesIO()
    image.save(output, image_format, quality=quality, compress_level=1)
    return output.getvalue()


COPIES: dict[str, Callable[[Image.Image], bytes]] = {
    "JPEG of quality 40": lambda image: saved(image, quality=40),
    "PNG": lambda image: saved(image, "PNG"),
    "halved": lambda image: saved(image.resize((image.width // 2, image.height // 2))),
    "stretched to 416x416": lambda image: saved(image.resize((416, 416), Image.Resampling.BILINEAR), quality=75),
    "greyed": lambda image: saved(image.convert("L")),
    "brightened by 30%": lambda image: saved(ImageEnhance.Brightness(image).enhance(1.3)),
    "brightened by 30 levels": lambda image: saved(image.point(lambda value: min(value + 30, 255))),
}


def with_object(scene: Image.Image, source: Image.Image, spot: tuple[float, float], share: float) -> Image.Image:
    """The scene with the middle of another photo set into it, as a square with this share of the scene's width."""
    side, frame = round(share * scene.width), scene.copy()
    middle = source.crop((source.width // 4, source.height // 4, 3 * source.width // 4, 3 * source.height // 4))
    corner = int(spot[0] * (scene.width - side)), int(spot[1] * (scene.height - side))
    frame.paste(middle.resize((side, side)), corner)
    return frame


def write_pack(path: Path, images: Iterable[bytes]) -> Path:
    with path.open("wb") as file:
        for key, image in enumerate(images):
            file.write(recordio.frame(recordio.pack(0, key, image)))
    return path


def near_pairs(folder: Path, images: Iterable[bytes]) -> set[tuple[int | None, int | None]]:
    """The positions of the original and of the copy, for each near duplicate that an audit reports."""
    report = recordkit.audit(write_pack(folder / "train.rec", images), near_duplicates=True, jobs=1)
    return {(f.other.record, f.record) for f in report.findings if f.rule == "near-duplicate" and f.other}


def measure_copies(folder: Path, files: list[bytes], photos: list[Image.Image]) -> None:
    for name, copy in COPIES.items():
        pairs = near_pairs(folder, [*files, *map(copy, photos)])
        true = {(number, len(files) + number) for number in range(len(files))}
        print(f"{name}: {len(pairs & true)} of {len(true)} copies found, {len(pairs - true)} false pairs", flush=True)


def measure_fixed_camera(folder: Path, photos: list[Image.Image]) -> None:
    """Every third photo is the scene of four frames, which have different objects at one spot."""
    for share in (0.05, 0.03, 0.02):
        generator, frames = random.Random(0), []
        for scene in photos[::3]:
            spot = generator.random(), generator.random()
            frames += [saved(with_object(scene, source, spot, share)) for source in generator.sample(photos, 4)]
        count = len(near_pairs(folder, frames))
        print(
            f"fixed camera, object of {share:.0%} of the width: {count} false pairs in {len(frames)} frames", flush=True
        )


def measure_cost(folder: Path, files: list[bytes]) -> None:
    """By the clock, since NumPy's threads spin on after a search and would add their CPU time to the next run."""
    pack, least = write_pack(folder / "train.rec", files), {False: float("inf"), True: float("inf")}
    for near in [False, True] * 7:
        start = time.perf_counter()
        recordkit.audit(pack, near_duplicates=near, jobs=1)
        least[near] = min(least[near], time.perf_counter() - start)
    print(f"time: {least[False]:.3f} s without, {least[True]:.3f} s with: {least[True] / least[False] - 1:+.0%}")


def measure_search(photos: list[Image.Image], count: int) -> None:
    """The search alone. Half of the thumbnails are crops of the photos, and half are frames of one fixed camera."""
    generator, sources = np.random.default_rng(0), [photo.convert("L").resize((96, 96)) for photo in photos]
    thumbnails, scene = np.empty((count, 32, 32), np.uint8), np.asarray(sources[0].resize((32, 32)))
    for number in range(count):
        if number % 2:
            x, y = generator.integers(0, 29, 2)
            thumbnails[number] = scene
            thumbnails[number, y : y + 3, x : x + 3] = generator.integers(0, 256, (3, 3))
        else:
            box = tuple((generator.random(4) * 32 + (0, 0, 64, 64)).tolist())
            crop = sources[number // 2 % len(sources)].resize((32, 32), Image.Resampling.BILINEAR, box)
            thumbnails[number] = np.asarray(crop)
    copies = count // 100
    thumbnails[-copies:] = (thumbnails[:copies] + generator.normal(0.5, 0.7, (copies, 32, 32))).clip(0, 255)
    start = time.process_time()
    pairs = likely_pairs(thumbnails, np.ones(count, np.uint32))
    found = np.count_nonzero((pairs[:, 1] - pairs[:, 0] == count - copies) & (pairs[:, 0] < copies))
    print(
        f"search among {count:,}: {time.process_time() - start:.0f} s of CPU time, {found:,} of {copies:,} copies "
        f"among {len(pairs):,} pairs for the second look"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="+", type=Path)
    parser.add_argument("--only", choices=["copies", "camera", "cost"])
    parser.add_argument("--search", type=int, metavar="N", help="time only the search, among N thumbnails")
    arguments = parser.parse_args()
    paths = [path for folder in arguments.photos for path in sorted(folder.rglob("*"))]
    files = list(dict.fromkeys(path.read_bytes() for path in paths if path.suffix.lower() in IMAGE_SUFFIXES))
    photos = [Image.open(BytesIO(data)).convert("RGB") for data in files]
    if arguments.search:
        measure_search(photos, arguments.search)
        return
    with tempfile.TemporaryDirectory() as name:
        if arguments.only in (None, "cost"):
            measure_cost(Path(name), files)
        if arguments.only in (None, "copies"):
            measure_copies(Path(name), files, photos)
        if arguments.only in (None, "camera"):
            measure_fixed_camera(Path(name), photos)


if __name__ == "__main__":
    main()
