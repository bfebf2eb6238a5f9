"""What `--exclude FILE` names: the lines of a list, or the records with errors in an audit's JSON report."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import msgspec

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.sample import Sample
from recordkit.core.text import decode_text, numbered_lines, quoted, some_of, valid_unicode


class _Finding(msgspec.Struct):
    severity: str
    file: str
    offset: int | None = None
    image: str | None = None
    image_id: str | None = None


class _Report(msgspec.Struct):
    findings: list[_Finding]


@dataclass(frozen=True)
class Exclusions:
    path: str = ""
    lines: dict[str, int] = field(default_factory=dict)
    """The line number of each entry of a list."""
    records: frozenset[tuple[str, int]] = frozenset()
    """A report's records, by the path of the input and the offset."""
    images: dict[tuple[str | None, str | None], set[str]] = field(default_factory=dict)
    """For the name and id of each of a report's images of a dataset, the annotation files that have it at fault."""
    has_errors: bool = False

    def naming(self, file: str, offset: int | None, key: int | None, sample: Sample) -> Sequence[str]:
        """The entries that name an example."""
        if not self.path:
            return ()
        name = valid_unicode(sample.name or "")
        if not self.lines:
            reported = self.images.get((name or None, sample.image_id), ()) if offset is None else ()
            is_named = (file, offset) in self.records or any(_may_be(path, file) for path in reported)
            return [self.path] if is_named else ()
        number = sample.image_id or (None if key is None else str(key))
        if name in self.lines or number in self.lines:
            return [entry for entry in (name, number) if entry and entry in self.lines]
        spellings = _endings(sample.image_file.path if sample.image_file else name.replace("\\", "/"))
        # A bare number means an id where there are ids, and not a file that happens to be called so.
        stem = storage.stem(name) if name and not (number and storage.stem(name).isdecimal()) else ""
        return [entry for entry in (*spellings, stem) if entry in self.lines]

    def require_matches(self, matched: Collection[str]) -> None:
        if unmatched := [
            f"{quoted(entry)} (line {line})" for entry, line in self.lines.items() if entry not in matched
        ]:
            raise UsageError(
                f"--exclude {self.path}: no image has the name, id or key {some_of(unmatched, len(unmatched))}"
            )
        if self.has_errors and not matched:
            raise UsageError(f"--exclude {self.path}: none of its errors is in a record of these inputs")


def read_exclusions(path: str | None, record_files: Collection[str]) -> Exclusions:
    if path is None:
        return Exclusions()
    try:
        text = decode_text(storage.read_bytes(path))
        if not re.match(r'\s*\{\s*"', text):
            lines = {line.strip('"').replace("\\", "/").removeprefix("./"): n for n, line in numbered_lines(text)}
            return Exclusions(path, lines)
        findings = msgspec.json.decode(text, type=_Report).findings
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"--exclude {path} is neither a list nor the JSON report of an audit: {error}") from None
    errors = [f for f in findings if f.severity == "error" and (f.offset is not None or f.image or f.image_id)]
    inputs = {
        reported: _same_file(reported, record_files) for reported in {f.file for f in errors if f.offset is not None}
    }
    records = frozenset((inputs[f.file], f.offset) for f in errors if f.offset is not None)
    images: dict[tuple[str | None, str | None], set[str]] = {}
    for finding in (finding for finding in errors if finding.offset is None):
        images.setdefault((finding.image, finding.image_id), set()).add(finding.file)
    return Exclusions(path, {}, records, images, bool(errors))


def _same_file(reported: str, paths: Collection[str]) -> str:
    """The audit may have run in another folder, so a path that leads nowhere counts by how it ends."""
    if _exists(reported):
        return next((path for path in paths if storage.absolute(path) == storage.absolute(reported)), "")
    for ending in _endings(reported):
        if len(fitting := [path for path in paths if f"/{storage.absolute(path)}".endswith(f"/{ending}")]) == 1:
            return fitting[0]
    return ""


def _may_be(reported: str, path: str) -> bool:
    if _exists(reported):
        return storage.absolute(reported) == storage.absolute(path)
    return storage.name(reported) == valid_unicode(storage.name(path))


def _exists(reported: str) -> bool:
    """A URL in a report is text from the data, and is never contacted."""
    return storage.is_remote(reported) or os.path.exists(reported)


def _endings(path: str) -> list[str]:
    """The path, and what is left of it as each folder is taken off its start."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
