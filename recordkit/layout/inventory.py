"""`.recordkit-files.json`: the loose files that recordkit wrote into a folder, which alone it may replace."""

from __future__ import annotations

import json
from collections.abc import Mapping

import msgspec

from recordkit import storage
from recordkit.core.errors import RecordkitError, UsageError
from recordkit.core.sample import StoredFile

FILE_NAME = ".recordkit-files.json"
VERSION = 1


class _Inventory(msgspec.Struct):
    version: int
    sizes: dict[str, int]
    """By the path of each file, relative to the folder."""


def add_to(files: dict[str, str | bytes], folder: str, staging: str, overwrite: bool) -> list[str]:
    """Add the inventory to `files`, which has a staged file's name or the content for each name in `folder`.

    Returns the files in the folder that give way.
    """
    staged = storage.walk(staging)
    new = {name: staged[file] if isinstance(file, str) else file for name, file in files.items()}
    replaced, files[FILE_NAME] = _replace(folder, new, overwrite)
    return replaced


def _replace(folder: str, new: Mapping[str, StoredFile | bytes], overwrite: bool) -> tuple[list[str], bytes]:
    """Plan to put the staged files and contents `new` into `folder`, under their keys.

    Returns the files there that they replace or outdate, and the new inventory. Raises UsageError if one of them
    would land on somebody else's file.
    """
    present, ours = storage.walk(folder) if storage.is_folder(folder) else storage.Listing(), _read(folder)
    for name in (name for name in new if name in present and name not in ours and overwrite):
        if present[name].size != _size(new[name]) or _content(present[name]) != _content(new[name]):
            raise UsageError(
                f"{present[name].path} is not on recordkit's list of what it wrote there, so it is not replaced. "
                "Move it away, or choose another folder."
            )
    tops = {name.partition("/")[0] for name in new}
    # A file whose size has changed since is the user's work, and stays.
    intact = {name for name, size in ours.items() if name in present and present[name].size == size}
    outdated = {name for name in intact if name.partition("/")[0] in tops}
    sizes = {name: ours[name] for name in intact - outdated} | {name: _size(file) for name, file in new.items()}
    inventory = json.dumps({"version": VERSION, "sizes": dict(sorted(sizes.items()))}).encode()
    return sorted(outdated | (present.keys() & new.keys())), inventory


def _size(file: StoredFile | bytes) -> int:
    return len(file) if isinstance(file, bytes) else file.size


def _content(file: StoredFile | bytes) -> bytes:
    return file if isinstance(file, bytes) else storage.read_bytes(file.path)


def _read(folder: str) -> dict[str, int]:
    path = storage.join(folder, FILE_NAME)
    if not storage.is_file(path):
        return {}
    try:
        inventory = msgspec.convert(json.loads(storage.read_bytes(path)), _Inventory)
    except (ValueError, msgspec.DecodeError) as error:
        raise RecordkitError(f"{path} is damaged ({error}); delete it to go on without") from None
    if inventory.version > VERSION:
        raise RecordkitError(f"{path} has format version {inventory.version}; upgrade recordkit to read it")
    return inventory.sizes
