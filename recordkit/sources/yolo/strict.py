"""A YOLO dataset as Ultralytics reads it. It leaves out a whole image for one row that it does not like."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from recordkit import storage
from recordkit.core.findings import Located
from recordkit.core.sample import Defect, Location, Sample
from recordkit.core.text import plural, quoted
from recordkit.sources.dataset import location
from recordkit.sources.yolo.description import Config
from recordkit.sources.yolo.rows import Rows
from recordkit.sources.yolo.ultralytics_paths import SeenImages, description_defects

_IMAGE_SUFFIX = re.compile(r"\.(avif|bmp|dng|hei[cf]|jp2|jpe?g|mpo|png|tiff?|webp)")
_SKIPPED = "Ultralytics leaves the image out"

Splits = Mapping[str, Sequence[tuple[Sample, Rows]]]


def tolerated(config: Config, splits: Splits, is_stated: bool) -> Iterator[Located]:
    """`is_stated` says that --trainer names Ultralytics. Its ideas of where files lie count only then."""
    points = config.keypoint_shape[0] if config.keypoint_shape else None
    if points and config.flipped_points and len(config.flipped_points) != points:
        problem = f"`flip_idx` has {plural(len(config.flipped_points), 'value')}, but `kpt_shape` has {points} points"
        yield Location(config.path), Defect("annotation-nonstandard", f"{config.line_of('flip_idx')}{problem}")
    elif points and not set(config.flipped_points) <= set(map(str, range(points))):
        problem = f"`flip_idx` may hold only the numbers 0 to {points - 1}"
        yield Location(config.path), Defect("annotation-nonstandard", f"{config.line_of('flip_idx')}{problem}")
    for samples in splits.values():
        yield from _row_defects(samples)
    if is_stated:
        defects = [*description_defects(config), *_unlabelled_splits(splits)]
        yield from ((Location(config.path), defect) for defect in defects)
        seen = SeenImages(config) if config.key_lines and config.splits else None
        for sample, rows in (pair for samples in splits.values() for pair in samples):
            if message := _file_problem(sample, rows, seen):
                yield location(sample), Defect("trainer-cannot-read", message)


def _row_defects(samples: Sequence[tuple[Sample, Rows]]) -> Iterator[Located]:
    polygons = sum(len(rows.polygons) for _, rows in samples)
    boxes = sum(len(rows.box_lines) for _, rows in samples)
    for sample, rows in samples:
        if rows.oddity:
            yield location(sample), Defect("annotation-nonstandard", f"{rows.oddity}, so {_SKIPPED}")
        if not (polygons and boxes):
            continue
        # The rarer kind of row is the one to mend.
        if boxes <= polygons:
            problem = f"a box among {plural(polygons, 'polygon')}, so Ultralytics uses none of the masks"
            lines: Sequence[int | None] = rows.box_lines
        else:
            problem = f"a polygon among {plural(boxes, 'box')}; Ultralytics uses no masks unless all rows are polygons"
            lines = [(sample.objects or [])[index].position for index in rows.polygons]
        is_mixed = rows.box_lines and rows.polygons
        for line in lines:
            ending = ", and cannot read a file that holds both" if is_mixed else ""
            yield location(sample), Defect("annotation-incomplete", f"line {line}: {problem}{ending}")


def _unlabelled_splits(splits: Splits) -> Iterator[Defect]:
    for split, samples in splits.items():
        if all(sample.objects is None for sample, _ in samples) and split != "test":
            message = f"no image of the split {quoted(split)} has a label file"
            yield Defect("trainer-cannot-read", message, severity=None if split == "train" else "warning")


def _file_problem(sample: Sample, rows: Rows, seen: SeenImages | None) -> str | None:
    if sample.image_file is None:
        return None
    image = seen.get(sample.image_file.path) if seen else storage.full_path(sample.image_file.path)
    if image is None:
        return "Ultralytics does not find it from this working folder; list it as ./PATH from the list, in UTF-8"
    if not _IMAGE_SUFFIX.fullmatch(storage.suffix(image)):
        return f"Ultralytics passes over files that end in {storage.suffix(image)}"
    url = storage.split_url(image)
    start = "/" * storage.is_remote(image)
    mirrored = "/labels/".join((start + url.path).rsplit("/images/", 1)).removeprefix(start)
    expected = url.with_path(mirrored.rpartition(".")[0] + ".txt")
    if sample.objects and sample.annotation_file != expected and not storage.is_file(expected):
        return f"Ultralytics looks for its labels in {expected}, and so takes it for a background"
    if rows.line_out_of_range:
        return f"line {rows.line_out_of_range}: a value is negative or over 1.01, so {_SKIPPED}"
    return None
