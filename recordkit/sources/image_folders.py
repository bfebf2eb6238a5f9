"""Guessing which folder holds the images of an annotation file, and what to tell the user if none does."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from recordkit import storage
from recordkit.layout.splits import split_in
from recordkit.sources.finder import parts_of

_NAMES_TRIED = 20
_ENTRIES_TRIED = 100


def names_to_try(names: Sequence[str]) -> list[str]:
    """A few names from all over a list, which are enough to tell the folder of the others."""
    return [name for name in names[:: len(names) // _NAMES_TRIED + 1] if name]


def advice_on_images(searched: str, found_in: str | None = None) -> str:
    """What to do when no image is in the folder that was searched."""
    if found_in is None:
        return f"The images are not in {searched!r}. Name their folder with --images."
    return f"The images are not in {searched!r}. They seem to be in {found_in}; use --images {shlex.quote(found_in)}."


def guess_image_folder(
    path: str, split: str, names: list[str], listings: dict[str, list[str]] | None = None
) -> str | None:
    """The folder near the annotation file that holds most of these images.

    `listings` remembers what folders hold, for a caller that guesses for many splits.
    """
    listings = {} if listings is None else listings
    here = storage.parent(path)
    above = storage.parent(here)
    usual = [split, f"images/{split}", f"{split}/images", "images", ".", "data", "JPEGImages"]
    folders = [storage.join(root, name) for root in (here, above) for name in usual]
    # Another split's folder may hold other images under the same names.
    others = [
        storage.join(root, name)
        for root in (here, above, storage.join(here, "images"), storage.join(above, "images"))
        for name in _first_entries(root, listings)
        if split_in(name) in (None, split_in(split)) and not storage.suffix(name)
    ]
    endings = [parts for name in names if ".." not in (parts := parts_of(name)) and parts]
    best, most = None, 0
    for folder in filter(storage.is_folder, dict.fromkeys(folders + others)):
        hits = sum(
            any(storage.is_file(storage.join(folder, "/".join(parts[start:]))) for start in {0, -2, -1})
            for parts in endings
        )
        if hits > most:
            best, most = folder, hits
        if 2 * most > len(endings):
            break
    return best


def _first_entries(folder: str, listings: dict[str, list[str]]) -> list[str]:
    if folder not in listings:
        try:
            listings[folder] = storage.list_folder(folder)[:_ENTRIES_TRIED]
        except OSError:
            listings[folder] = []  # A guess must not fail on a folder that the user never named.
    return listings[folder]
