"""`.recordkit-files.json`: the loose files that recordkit wrote into a folder, and what they make up."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Sequence

import msgspec
from msgspec.structs import replace

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.sample import StoredFile
from recordkit.layout.manifest import read_own_file

FILE_NAME = ".recordkit-files.json"
VERSION = 1
_FEW_FILES = 20

NameTest = Callable[[str], bool]


class Stated(msgspec.Struct, omit_defaults=True):
    """What the folder is, so that nobody has to guess."""

    format: str
    task: str
    splits: list[str] = []
    """The empty name stands for a lone split without a folder of its own."""
    names: dict[str, str] = {}
    """The name of each class that had to be spelled in another way on the disk, by that spelling."""


class Inventory(msgspec.Struct, omit_defaults=True):
    version: int
    sizes: dict[str, int]
    """The size of each file in bytes, by its path relative to the folder."""
    dataset: Stated | None = None
    cut: dict[str, str] = {}
    """For each split or pack that was set aside, the one that it was taken from."""

    def cut_from(self, replaced: Collection[str]) -> list[str]:
        """Those that go with these. Once a train is written whole, it holds the images of the val that came of it."""
        return [val for val, train in self.cut.items() if train in replaced and val not in replaced]

    def after(self, written: Sequence[str], set_aside: int) -> Inventory:
        """With `cut` as it is once these are written. So many after the first were `set_aside` from it."""
        cut = {val: train for val, train in self.cut.items() if val not in written and train not in written}
        return replace(self, cut=cut | dict.fromkeys(written[1 : 1 + set_aside], written[0]))

    def to_json(self) -> bytes:
        return json.dumps(msgspec.to_builtins(self)).encode()


def written_in(folder: str) -> dict[str, bool]:
    """The files that recordkit wrote into a folder and that are still there, each with whether it is unchanged."""
    ours = read(folder).sizes
    return {name: file.size == ours[name] for name, file in _present(folder, ours).items()}


def in_folders_of(names: Iterable[str]) -> NameTest:
    """A test of whether a file lies below one of the top folders that these files lie in."""
    tops = {name.partition("/")[0] for name in names}
    return lambda name: name.partition("/")[0] in tops


def add_to(
    files: dict[str, str | bytes],
    folder: str,
    staging: str,
    overwrite: bool,
    is_outdated: NameTest,
    facts: Inventory | None = None,
) -> list[str]:
    """Add the inventory to `files`, which has a staged file's name or the content for each name in `folder`.

    `facts` is the folder's inventory with what it is to state from now on.
    Returns the files there that give way: those of the same names, and those of earlier runs that are outdated.
    Raises UsageError if a new file would land on somebody else's.
    """
    staged, facts = storage.walk(staging), facts or read(folder)
    ours = facts.sizes
    new = {name: staged[file] if isinstance(file, str) else file for name, file in files.items()}
    present = _present(folder, {*ours, *new})
    for name in (name for name in new if name in present and name not in ours and overwrite):
        if present[name].size != _size(new[name]) or _content(present[name]) != _content(new[name]):
            raise UsageError(
                f"{present[name].path} is not on recordkit's list of what it wrote there, so it is not replaced. "
                "Move it away, or choose another folder."
            )
    # A file whose size has changed since is the user's work, and stays.
    intact = {name for name, size in ours.items() if name in present and present[name].size == size}
    outdated = set(filter(is_outdated, intact))
    sizes = {name: ours[name] for name in (ours.keys() & present.keys()) - outdated} | {
        name: _size(file) for name, file in new.items()
    }
    files[FILE_NAME] = replace(facts, sizes=dict(sorted(sizes.items()))).to_json()
    return sorted(outdated | (present.keys() & new.keys()))


def _present(folder: str, names: Collection[str]) -> dict[str, StoredFile]:
    """One listing finds many files at once. For a few it is not worth it, since the folder may hold much else."""
    if len(names) <= _FEW_FILES:
        return {name: file for name in names if _is_plain(name) and (file := storage.stat(storage.join(folder, name)))}
    listing = storage.walk(folder) if storage.is_folder(folder) else {}
    return {name: listing[name] for name in names if name in listing}


def _is_plain(name: str) -> bool:
    return not {"", ".", ".."} & set(name.split("/"))


def _size(file: StoredFile | bytes) -> int:
    return len(file) if isinstance(file, bytes) else file.size


def _content(file: StoredFile | bytes) -> bytes:
    return file if isinstance(file, bytes) else storage.read_bytes(file.path)


def read(folder: str) -> Inventory:
    return read_own_file(storage.join(folder, FILE_NAME), Inventory, VERSION) or Inventory(VERSION, {})
