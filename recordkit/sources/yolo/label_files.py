"""Pairing each image of a YOLO dataset with its label file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from recordkit import storage
from recordkit.core.sample import Defect, Sample
from recordkit.layout.splits import is_split_name
from recordkit.sources.finder import fold
from recordkit.sources.yolo import layout

_IMAGE_FOLDERS = ("images", "jpegimages")
_LABEL_FOLDERS = ("labels", "Labels", "annotations", "Annotations")
_NOT_LABELS = ("readme", "license", "notes", "requirements")

Match = tuple[tuple[bool, int], str]
"""How far-fetched a label file is for an image, and its path."""


class LabelFiles:
    """Finds the label file of an image, listing each folder once."""

    def __init__(self) -> None:
        self._by_folder: dict[str, dict[str, str]] = {}
        self._by_folded_stem: dict[str, dict[str, str]] = {}

    def find(self, image: str, loosely: bool = True) -> Match | None:
        """Unless `loosely`, only where Ultralytics and Darknet look: in the mirrored folder, and beside the image."""
        stem, folder = storage.stem(image), storage.parent(image)
        loose = [storage.join(folder, "labels"), storage.join(folder, "../labels")] if loosely else []
        for rank, place in enumerate([*_mirrors(folder), folder, *loose], -len(_mirrors(folder))):
            if place not in self._by_folder:
                paths = [storage.join(place, name) for name in filter(is_label_name, storage.list_folder(place))]
                self._by_folder[place] = {storage.stem(path): path for path in paths}
                self._by_folded_stem[place] = {fold(storage.stem(path)): path for path in paths}
            if path := self._by_folder[place].get(stem) or self._by_folded_stem[place].get(fold(stem)):
                return (storage.stem(path) != stem, rank), path
        return None

    def listed(self) -> Iterator[str]:
        """Every label file in the folders that were searched."""
        return (path for paths in self._by_folder.values() for path in paths.values())


def attach(matches: Sequence[tuple[Sample, Match | None]]) -> None:
    """Give each sample its label file. One that several images lead to goes to those that it fits best."""
    claims: dict[str, dict[str, tuple[bool, int]]] = defaultdict(dict)
    for sample, match in matches:
        if match and sample.image_file:
            claims[match[1]][sample.image_file.path] = match[0]
    best = {path: min(ranks.values()) for path, ranks in claims.items()}
    owners = {path: [image for image, rank in claims[path].items() if rank == best[path]] for path in claims}
    for sample, match in matches:
        if match is None or match[0] != best[match[1]]:
            message = f"no {storage.stem(sample.name or '')}.txt is beside it or in labels/"
            sample.defects = (Defect("annotation-missing", message),)
            continue
        sample.annotation_file = match[1]
        if sample.image_file and (first := owners[match[1]][0]) != sample.image_file.path:
            sample.defects = (Defect("annotation-shared", f"this file labels both {first} and {sample.name}"),)


def is_label_name(name: str) -> bool:
    return storage.suffix(name) == ".txt" and not layout.is_names_file(name)


def is_other_text(path: str) -> bool:
    """Whether a text file is, by its name, a README or a list of images."""
    return fold(storage.name(path)).startswith(_NOT_LABELS) or is_split_name(storage.stem(path))


def _mirrors(image_folder: str) -> list[str]:
    url = storage.split_url(image_folder)
    parts = url.path.split("/")
    last = max((index for index, part in enumerate(parts) if fold(part) in _IMAGE_FOLDERS), default=None)
    if last is None:
        return []
    return [url.with_path("/".join([*parts[:last], name, *parts[last + 1 :]])) for name in _LABEL_FOLDERS]
