"""The `split=` of the loaders: which of a folder's record files it means."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.layout import naming, splits

Split = str | Sequence[str] | None


def paths_of_split(paths: Sequence[str], split: Split) -> list[str]:
    """The files of one split, or of several. Without a split they are all kept, with a warning if that mixes splits."""
    if split is None:
        present = sorted(set(filter(None, _roles(paths).values())))
        if len(present) > 1:
            example = "train" if "train" in present else present[0]
            warnings.warn(
                f"{storage.parent(paths[0]) or '.'}: these files hold the splits {' and '.join(present)}, which are "
                f"now read as one dataset. Choose one, as in split={example!r}, or pass split={present!r}.",
                stacklevel=4,
            )
        return list(paths)
    names = [split] if isinstance(split, str) else split
    if not (isinstance(names, Sequence) and names and all(name and isinstance(name, str) for name in names)):
        raise UsageError(f"split must be a name such as 'train', or a list of names, not {split!r}")
    chosen = {path for name in names for path in _paths_named(paths, name)}
    return [path for path in paths if path in chosen]


def _paths_named(paths: Sequence[str], name: str) -> list[str]:
    """The name `val` means every spelling of that split. Any other name means first of all the files that bear it."""
    told = _roles(paths)
    meaning = splits.split_in(name) if name.isalpha() else None
    exact = [path for path in paths if name in _names_of(path)] if name != meaning else []
    chosen = exact or [path for path in paths if meaning and told[path] == meaning]
    if not chosen:
        present = sorted({told[path] or storage.name(naming.series_of(path)) for path in paths})
        listed = ", ".join(map(repr, present[:10]))
        raise UsageError(f"{storage.parent(paths[0]) or '.'} has no split {name!r}; its file names show {listed}")
    return chosen


def _roles(paths: Sequence[str]) -> dict[str, str | None]:
    roots = list({storage.parent(storage.parent(path)) for path in paths})
    return {path: splits.role_of(name) for path, name in splits.splits_of_records(paths, roots).items()}


def _stem(path: str) -> str:
    return storage.name(naming.series_of(path)).partition(".")[0]


def _names_of(path: str) -> set[str]:
    """The series, as it is and without a suffix, the end of a name such as TFDS's `mnist-extra`, and the folder."""
    series, stem = storage.name(naming.series_of(path)), _stem(path)
    file_stem = storage.name(path).partition(".")[0]
    return {series, stem, stem.rpartition("-")[2], file_stem, storage.name(storage.parent(path))}
