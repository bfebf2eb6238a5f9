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
from recordkit.layout.splits import split_folder, split_in
from recordkit.sources.listings import files_in

_MOST_DEPTH = 100
_NO_PHOTOS = re.compile(r"(?i)(^|/)(segmentation(class|object)\w*|trimaps|masks|runs)/[^/]")


def is_image_name(path: str) -> bool:
    return storage.suffix(path) in IMAGE_SUFFIXES


def image_stems(paths: Iterable[str]) -> set[str]:
    """The names of the images among these files, without folder or suffix, as an annotation file may share them."""
    return {storage.stem(path) for path in paths if is_image_name(path)}


def is_photo(path: str) -> bool:
    """Whether a file below a dataset's folder is an image to train on, and no mask or plot."""
    return is_image_name(path) and not _NO_PHOTOS.search(path)


def fold(name: str) -> str:
    """The name in a form that is equal for all names that Windows or macOS take for the same."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def parts_of(name: str) -> list[str]:
    return [part for part in name.strip().replace("\\", "/").split("/") if part not in ("", ".")]


class ImageFinder:
    """Answers only from a listing of one folder, so no name can lead outside it.

    With `split`, a name without a folder is never matched to an image in another split's folder.
    """

    def __init__(self, folder: str, files: Mapping[str, StoredFile] | None = None, split: str | None = None) -> None:
        self.folder, self._split = folder, split
        if files is None:
            files = files_in(folder) if storage.is_folder(folder) else {}
        self.files = files if isinstance(files, storage.Listing) else storage.Listing(files.items())
        self._ranked: dict[tuple[object, ...], list[str]] = {}

    def find(self, name: str) -> StoredFile | None:
        if (exact := self.files.get(name)) is not None:
            return exact
        candidates = self._candidates(name)
        if len(candidates) != 1 or self._is_another_folders(candidates[0].split("/"), parts_of(name)):
            return None
        return self.files[candidates[0]]

    def find_all(self, names: Iterable[str]) -> dict[str, StoredFile]:
        """By name. A file that several names lead to goes to the one most like its path, or else to none."""
        found = {name: file for name in names if (file := self.find(name))}
        if len(set(map(id, found.values()))) == len(found):
            return found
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

    def why_not(self, name: str) -> str:
        candidates = self._candidates(name)
        if len(candidates) > 1:
            return f"{quoted(name)} could be any of {some_of(candidates, len(candidates), 3)} in {self.folder}"
        rival = f"; {candidates[0]} belongs to another entry or folder" if candidates else ""
        return f"no file {quoted(name)} is in {self.folder}{rival}"

    @functools.cached_property
    def _by_ending(self) -> dict[tuple[str, ...], list[str]]:
        """The paths that end in each run of folded parts. An image's last part counts with and without its suffix."""
        paths = defaultdict(list)
        for path in self.files:
            *folders, last = fold(path).split("/")
            for name in (last, f"/{storage.stem(last)}") if is_image_name(last) else (last,):
                for depth in range(len(folders) + 1):
                    paths[(*folders[depth:], name)].append(path)
        return paths

    @functools.cached_property
    def _own_name(self) -> str:
        return fold(storage.name(storage.absolute(self.folder)))

    @functools.cached_property
    def _folder_names(self) -> set[str]:
        return {part for folder in {path.rpartition("/")[0] for path in self.files} for part in fold(folder).split("/")}

    @functools.cached_property
    def _splits(self) -> set[str | None]:
        return {_split_named([folder]) for folder in self._folder_names}

    def _candidates(self, name: str) -> list[str]:
        """The files of that name whose paths end most like it."""
        for spelling in dict.fromkeys((name, unquote(name), unquote(name.partition("?")[0]))):
            parts = parts_of(spelling)
            if not parts:
                continue
            if "/".join(parts) in self.files:
                return ["/".join(parts)]
            *folders, last = map(fold, parts)
            if (
                self._own_name in folders
                and (rest := "/".join(parts[folders.index(self._own_name) + 1 :])) in self.files
            ):
                return [rest]  # The path leads through a folder named like this one, and on to the very file.
            last = last if (last,) in self._by_ending else f"/{last}"
            for depth in range(max(0, len(folders) - _MOST_DEPTH), len(folders) + 1):
                if paths := self._by_ending.get(ending := (*folders[depth:], last)):
                    return self._best(paths, ending, parts)
        return []

    def _best(self, paths: list[str], ending: tuple[str, ...], wanted: list[str]) -> list[str]:
        """Many names may share one ending, as the frames `0.jpg` of many clips do, so it is ranked only once."""
        key = (ending, len(ending) == len(wanted), wanted[-1])
        if key not in self._ranked:
            scores = [_likeness(path.split("/"), wanted) for path in paths]
            highest = max(scores)
            self._ranked[key] = [path for path, score in zip(paths, scores, strict=True) if score == highest]
        return self._ranked[key]

    def _is_another_folders(self, found: list[str], wanted: list[str]) -> bool:
        """Whether a file only shares its name with the wanted one, which belongs in another folder or split."""
        shared = _likeness(found, wanted)[0]
        theirs, ours = [fold(part) for part in found[:-shared]], [fold(part) for part in wanted[:-shared]]
        if ours and ours[-1] in self._folder_names and ours[-1] not in theirs:
            return True
        our_split = _split_named(ours[-2:]) or (self._split if self._split in self._splits else None)
        return our_split is not None and _split_named(theirs) not in (None, our_split)


def _split_named(folders: list[str]) -> str | None:
    return split_in(split_folder("/".join([*folders, ""])) or "")


def _likeness(found: list[str], wanted: list[str]) -> tuple[int, bool, bool]:
    shared = 1
    while shared < min(len(found), len(wanted)) and fold(found[-shared - 1]) == fold(wanted[-shared - 1]):
        shared += 1
    is_whole_path = shared == len(found) == len(wanted)
    return shared, is_whole_path, wanted[-1] in (found[-1], storage.stem(found[-1]))
