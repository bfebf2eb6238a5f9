"""Finding an image by the name that an annotation gives it, which may come from another machine."""

from __future__ import annotations

import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

from recordkit import storage
from recordkit.core.sample import StoredFile
from recordkit.core.text import quoted, some_of
from recordkit.images.probe import IMAGE_SUFFIXES

_NO_PHOTOS = re.compile(r"(?i)(^|/)(segmentation(class|object)\w*|trimaps|masks|runs)/[^/]")


def is_image_name(path: str) -> bool:
    return storage.suffix(path) in IMAGE_SUFFIXES


def is_photo(path: str) -> bool:
    """Whether a file below a dataset's folder is an image to train on, and no mask or plot."""
    return is_image_name(path) and not _NO_PHOTOS.search(path)


def fold(name: str) -> str:
    """Equal for names that Windows or macOS take for the same."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def parts_of(name: str) -> list[str]:
    return [part for part in name.strip().replace("\\", "/").split("/") if part not in ("", ".")]


class ImageFinder:
    """Answers only from a listing of one folder, so no name can lead outside it."""

    def __init__(self, folder: str, files: Mapping[str, StoredFile] | None = None) -> None:
        self.folder = folder
        if files is None:
            files = storage.walk(folder) if storage.is_folder(folder) else {}
        self.files = files

    def find(self, name: str) -> StoredFile | None:
        if (exact := self.files.get(name)) is not None:
            return exact
        candidates = self._candidates(name)
        return self.files[candidates[0]] if len(candidates) == 1 else None

    def find_all(self, names: Iterable[str]) -> dict[str, StoredFile]:
        """By name. A file that several names lead to goes to the one most like its path, or else to none."""
        found = {name: file for name in names if (file := self.find(name))}
        claims: dict[str, list[str]] = defaultdict(list)
        for name, file in found.items():
            claims[file.path].append(name)
        for path, rivals in claims.items():
            if len(rivals) > 1:
                scores = {
                    name: _likeness(parts_of(storage.relative(path, self.folder)), parts_of(name)) for name in rivals
                }
                highest = max(scores.values())
                best = {tuple(parts_of(name)) for name in rivals if scores[name] == highest}
                for name in rivals:
                    if len(best) > 1 or tuple(parts_of(name)) not in best:
                        del found[name]
        return found

    def with_stem(self, stem: str) -> list[StoredFile]:
        return [self.files[path] for path in self._by_stem.get(fold(stem), ())]

    def why_not(self, name: str) -> str:
        candidates = self._candidates(name)
        if len(candidates) > 1:
            return f"{quoted(name)} could be any of {some_of(candidates, len(candidates), 3)} in {self.folder}"
        rival = f"; {candidates[0]} may be another entry's" if candidates else ""
        return f"no file {quoted(name)} is in {self.folder}{rival}"

    @functools.cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self.files:
            paths[fold(storage.name(path))].append(path)
        return paths

    @functools.cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in filter(is_image_name, self.files):
            paths[fold(storage.stem(path))].append(path)
        return paths

    def _candidates(self, name: str) -> list[str]:
        """The files of that name whose paths end most like it."""
        for spelling in dict.fromkeys((name, unquote(name), unquote(name.partition("?")[0]))):
            parts = parts_of(spelling)
            if not parts:
                continue
            if "/".join(parts) in self.files:
                return ["/".join(parts)]
            last = fold(parts[-1])
            if paths := self._by_name.get(last) or self._by_stem.get(last):
                scores = [_likeness(path.split("/"), parts) for path in paths]
                best = max(scores)
                return [path for path, score in zip(paths, scores, strict=True) if score == best]
        return []


def _likeness(found: list[str], wanted: list[str]) -> tuple[int, bool, bool]:
    shared = 1
    while shared < min(len(found), len(wanted)) and fold(found[-shared - 1]) == fold(wanted[-shared - 1]):
        shared += 1
    is_whole_path = shared == len(found) == len(wanted)
    return shared, is_whole_path, wanted[-1] in (found[-1], storage.stem(found[-1]))
