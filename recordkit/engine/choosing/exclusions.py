"""What `--exclude FILE` names: the lines of a list, or the records that failed an audit, by its JSON report."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import msgspec

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.sample import Sample
from recordkit.core.text import decode_text, numbered_lines, quoted, some_of, valid_unicode

_SUFFIXES_OF_DATA = (".bin", ".rec", ".record", ".tfrecord", ".tfrecords", ".zip")


class _Place(msgspec.Struct):
    file: str
    offset: int | None = None
    image: str | None = None
    image_id: str | None = None


class _Finding(_Place, kw_only=True):
    severity: str
    other: _Place | None = None


class _Report(msgspec.Struct):
    findings: list[_Finding]
    fail_on: str = "error"


@dataclass(frozen=True)
class Exclusions:
    path: str = ""
    lines: dict[str, int] = field(default_factory=dict)
    """The line number of each entry of a list."""
    records: frozenset[tuple[str, int]] = frozenset()
    """A report's records, by the path of the input and the offset."""
    images: dict[tuple[str | None, str | None], set[str]] = field(default_factory=dict)
    """For the name and id of each of a report's images of a dataset, the annotation files that have it at fault."""
    has_failures: bool = False
    fail_on: str = "error"
    notes: Sequence[str] = ()
    """What the user might expect to be left out, and is not."""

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
        spellings = _endings(sample.image_file.path if sample.image_file else name.replace("\\", "/"))
        # A bare number means an id where there are ids, and not a file that happens to be called so.
        stem = storage.stem(name) if name and not (number and storage.stem(name).isdecimal()) else ""
        return [entry for entry in (name, number, *spellings, stem) if entry and entry in self.lines]

    def require_matches(self, matched: Collection[str]) -> None:
        if unmatched := [
            f"{quoted(entry)} (line {line})" for entry, line in self.lines.items() if entry not in matched
        ]:
            raise UsageError(
                f"--exclude {self.path}: no image has the name, id or key {some_of(unmatched, len(unmatched))}"
            )
        if self.has_failures and not matched:
            failures = "errors" if self.fail_on == "error" else "findings"
            raise UsageError(f"--exclude {self.path}: none of its {failures} is in a record of these inputs")


def read_exclusions(path: str | None, record_files: Collection[str]) -> Exclusions:
    if path is None:
        return Exclusions()
    if storage.is_folder(path) or storage.suffix(path) in _SUFFIXES_OF_DATA:
        raise UsageError(
            f"--exclude takes a list or an audit's report, and {path} is neither. To leave out the copies of its "
            "images, audit it together with the input, with `--fail-on warning --format json > report.json`, "
            "and give --exclude that report"
        )
    try:
        text = decode_text(storage.read_listing(path))
        if not re.match(r'\s*\{\s*"', text):
            lines = {line.strip('"').replace("\\", "/").removeprefix("./"): n for n, line in numbered_lines(text)}
            return Exclusions(
                path, lines, notes=[] if lines else [f"--exclude {path} is empty, and leaves out nothing."]
            )
        report = msgspec.json.decode(text, type=_Report)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"--exclude {path} is neither a list nor the JSON report of an audit: {error}") from None
    return _of_report(path, report, record_files)


def _of_report(path: str, report: _Report, record_files: Collection[str]) -> Exclusions:
    placed = [f for f in report.findings if f.offset is not None or f.image or f.image_id]
    failures = [f for f in placed if f.severity in ("error", report.fail_on)]
    input_for = functools.cache(lambda reported: _same_file(reported, record_files))
    records: set[tuple[str, int]] = set()
    images: dict[tuple[str | None, str | None], set[str]] = {}
    for finding in failures:
        place: _Place = finding
        # Of two copies, the report names one. If that is in a benchmark or another file that stays, the other goes.
        if finding.other and not input_for(finding.file) and input_for(finding.other.file):
            place = finding.other
        if place.offset is None:
            images.setdefault((place.image, place.image_id), set()).add(place.file)
        else:
            records.add((input_for(place.file), place.offset))
    notes = []
    if passed_over := len(placed) - len(failures):
        notes.append(
            f"--exclude {path} leaves out no record for a warning, of which it has {passed_over:,}. "
            "To leave those records out too, run the audit with --fail-on warning."
        )
    if any(finding.severity != "error" and not finding.other for finding in failures):
        notes.append(
            f"--exclude {path} leaves out only the records that it names. Where a warning sums up many records, "
            "the others stay; an audit with --spec names each of them."
        )
    return Exclusions(path, {}, frozenset(records), images, bool(failures), report.fail_on, notes)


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
