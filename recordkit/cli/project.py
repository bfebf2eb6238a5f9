"""Defaults for the command line, from a project's `recordkit.toml` or `[tool.recordkit]` in its `pyproject.toml`."""

import difflib
import os
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from recordkit import storage
from recordkit.core import limits
from recordkit.core.errors import RecordkitError, UsageError
from recordkit.core.text import printable, quoted
from recordkit.options.option import Option

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "a string"}
_METAVARS_OF_PATHS = ("FILE", "DIR", "OUT", "SHEET.png")
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*(?:[\w-]+|"[^"\n]*"|'[^'\n]*')[ \t]*){{{limits.MAX_NESTING}}}""")

ISOLATED = Option("isolated", bool, False, "Ignore recordkit.toml and pyproject.toml.", topic="running")


class Project(NamedTuple):
    file: str
    values: dict[Option[Any], Any]

    @property
    def keys(self) -> list[str]:
        return list(map(key_of, self.values))

    def describe(self) -> str:
        return printable(f"Settings from {self.file}: {', '.join(self.keys)}.")


def project_defaults(
    command: str, commands: Collection[str], entries: Iterable[object], given: Collection[str]
) -> Project | None:
    """The nearest file with settings, and its values for those options of a command that were not `given`."""
    try:
        folder = Path.cwd()
    except OSError:  # It has been deleted.
        return None
    options = [entry for entry in entries if isinstance(entry, Option)]
    for file in (own / name for own in (folder, *folder.parents) for name in ("recordkit.toml", "pyproject.toml")):
        if os.path.isfile(file) and (tables := read_tables(path := os.path.relpath(file), commands)) is not None:
            return Project(path, values_in(path, command, tables.get(command, {}), options, given))
    return None


def read_tables(path: str, commands: Collection[str]) -> dict[str, dict[str, Any]] | None:
    """A table for each command. None for a `pyproject.toml` that has no settings of ours."""
    is_shared = path.endswith("pyproject.toml")
    try:
        text = storage.read_text(path)
        if is_shared and "recordkit" not in text:
            return None
        if _DEEP_KEY.search(text):  # The parser's memory grows with the square of the depth.
            raise ValueError(f"a key is over the limit of {limits.MAX_NESTING} levels")
        if sys.version_info >= (3, 11):
            import tomllib
        else:
            import tomli as tomllib
        tables: Any = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}. --isolated ignores the file.") from None
    if is_shared and not (isinstance(tables.get("tool"), dict) and "recordkit" in tables["tool"]):
        return None
    tables = tables["tool"]["recordkit"] if is_shared else tables
    if not isinstance(tables, dict):
        raise UsageError(f"{path}: tool.recordkit must be a table")
    for name, table in tables.items():
        if name not in commands or not isinstance(table, dict):
            example = _spelled(path, "audit")
            hint = _hint(name, commands) if name not in commands else ""
            raise UsageError(f"{path}: {_spelled(path, name)} is no table of a command, such as [{example}].{hint}")
    return tables


def values_in(
    path: str, command: str, table: dict[str, Any], options: Sequence[Option[Any]], given: Collection[str]
) -> dict[Option[Any], Any]:
    """A key is a flag without its dashes, or the Python keyword. Raises UsageError."""
    by_key = {option.name: option for option in options} | {key_of(option): option for option in options}
    values = {}
    for key, value in table.items():
        where = f"{path}: {_spelled(path, f'{command}.{key}')}"
        if (option := by_key.get(key)) is None:
            raise UsageError(f"{where} is no option of {command}.{_hint(key, map(key_of, options))}")
        each = value if option.is_repeated and isinstance(value, list) else [value]
        if not all(type(one) is option.type or (type(one), option.type) == (int, float) for one in each):
            kind = _KINDS[option.type] + (", or a list of those" if option.is_repeated else "")
            raise UsageError(f"{where} must be {kind}, not {quoted(value)}")
        if option in values:
            raise UsageError(f"{where} sets {key_of(option)} a second time; keep one")
        if any("\0" in one for one in each if isinstance(one, str)):
            raise UsageError(f"{where} holds a NUL character, which no flag can")
        if option.name in given:
            continue
        each = [_from_file(path, one) if option.metavar in _METAVARS_OF_PATHS else one for one in each]
        values[option] = each if option.is_repeated else each[0]
        try:
            option.value_of(values[option])
        except RecordkitError as error:
            raise UsageError(f"{where}: {error}") from None
    return values


def key_of(option: Option[Any]) -> str:
    return option.flag.partition("/")[0].lstrip("-")


def _from_file(settings: str, path: str) -> str:
    """A relative path starts at the file, so that it means the same in every folder below."""
    return path if "://" in path else os.path.join(os.path.dirname(settings), os.path.expanduser(path))


def _spelled(path: str, key: str) -> str:
    return f"tool.recordkit.{key}" if path.endswith("pyproject.toml") else key


def _hint(name: str, known: Iterable[str]) -> str:
    return "".join(f" Did you mean {close}?" for close in difflib.get_close_matches(name, list(known), 1))
