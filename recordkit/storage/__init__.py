"""Local files and fsspec URLs behind one set of functions. Every failure is a StorageError."""

from recordkit.storage.listing import glob, is_file, is_folder, list_folder, stat, walk
from recordkit.storage.paths import (
    PathLike,
    Paths,
    absolute,
    as_list,
    as_path,
    contains,
    is_remote,
    join,
    name,
    parent,
    relative,
    stem,
    suffix,
    with_suffix,
)
from recordkit.storage.reading import OverLimitError, RangeReader, read_bytes, read_text
from recordkit.storage.writing import make_folder, move, open_in_place, open_output, remove, write_bytes

__all__ = [
    "OverLimitError",
    "PathLike",
    "Paths",
    "RangeReader",
    "absolute",
    "as_list",
    "as_path",
    "contains",
    "glob",
    "is_file",
    "is_folder",
    "is_remote",
    "join",
    "list_folder",
    "make_folder",
    "move",
    "name",
    "open_in_place",
    "open_output",
    "parent",
    "read_bytes",
    "read_text",
    "relative",
    "remove",
    "stat",
    "stem",
    "suffix",
    "walk",
    "with_suffix",
    "write_bytes",
]
