"""What `--exclude FILE` names: the lines of a list, or the records that failed an audit, by its JSON report."""

from __future__ import annotations

import functools
import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import msgspec

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.sample import Sample
from recordkit.core.text import decode_text, numbered_lines, quoted, some_of, valid_unicode
from recordkit.rules.dataset.copies import ConflictingDuplicate

_SUFFIXES_OF_DATA = (".bin", ".rec", ".record", ".tfrecord", ".tfrecords", ".zip")
_COMMENT = re.compile(r"(^|\s+)#.*")


class _Place(msgspec.Struct):
    file: str
    offset: int | None = None
    image: str | None = None
    image_id: str | None = None


class _Finding(_Place, kw_only=True):
    severity: str
    rule: str = ""
    other: _Place | None = None


class _Report(msgspec.Struct):
    findings: list[_Finding]
    fail_on: str = "error"


@dataclass
class Exclusions:
    """A demand is a line of a list, or a whole report. Each must match something, or it is a mistake."""

    demands: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each demand, its file and how to speak of it if it matches nothing."""
    names: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The demands that have each name, id or key."""
    records: dict[tuple[str, int], list[str]] = field(default_factory=lambda: defaultdict(list))
    """The reports that have each record, by the path of the input and the offset."""
    images: dict[tuple[str | None, str | None], set[tuple[str, str]]] = field(default_factory=lambda: defaultdict(set))
    """For the name and id of an image of a dataset: each report that has it at fault, and in which annotation file."""
    notes: list[str] = field(default_factory=list)
    """What the user might expect to be left out, and is not."""

    def naming(self, file: str, offset: int | None, key: int | None, sample: Sample) -> Sequence[str]:
        """The demands that name an example."""
        if not self.demands:
            return ()
        name = valid_unicode(sample.name or "")
        if offset is None:
            reported = self.images.get((name or None, sample.image_id), ())
            found = [report for report, path in reported if _may_be(path, file)]
        else:
            found = list(self.records.get((file, offset), ()))
        if not self.names:
            return found
        number = sample.image_id or (None if key is None else str(key))
        spellings = _endings(storage.split_url(sample.image_file.path).path if sample.image_file else name)
        # A bare number means an id where there are ids, and not a file that happens to be called so.
        stem = storage.stem(name) if name and not (number and storage.stem(name).isdecimal()) else ""
        return found + [demand for own in (name, number, *spellings, stem) if own for demand in self.names.get(own, ())]

    def require_matches(self, matched: Collection[str]) -> None:
        unmatched = [where for demand, where in self.demands.items() if demand not in matched]
        if unmatched:
            path = unmatched[0][0]
            own = [text for file, text in unmatched if file == path]
            cause = own[0] if path in self.demands else f"no image has the name, id or key {some_of(own, len(own))}"
            raise UsageError(f"--exclude {path}: {cause}")

    def add_list(self, path: str, text: str) -> None:
        count = len(self.demands)
        for number, line in numbered_lines(text):
            demand, entry = f"{path}:{number}", _COMMENT.sub("", line)
            for spelling in {entry, line} - {""}:  # A file's name may hold a `#` too.
                self.names[spelling.strip('"').replace("\\", "/").removeprefix("./")].append(demand)
            if entry:
                self.demands[demand] = path, f"{quoted(entry)} (line {number})"
        if len(self.demands) == count:
            self.notes.append(f"--exclude {path} is empty, and leaves out nothing.")

    def add_report(self, path: str, report: _Report, record_files: Collection[str]) -> None:
        placed = [f for f in report.findings if f.offset is not None or f.image or f.image_id]
        failures = [f for f in placed if f.severity in ("error", report.fail_on)]
        input_for = functools.cache(lambda reported: _same_file(reported, record_files))
        for finding in failures:
            places: list[_Place] = [finding]
            if finding.other and finding.rule == ConflictingDuplicate.name:
                places.append(finding.other)  # Nothing tells which of the two classes is right.
            elif finding.other and not input_for(finding.file) and input_for(finding.other.file):
                places = [finding.other]  # The copy that is named lies in a benchmark, or another file that stays.
            for place in places:
                if place.offset is None:
                    self.images[place.image, place.image_id].add((path, place.file))
                else:
                    self.records[input_for(place.file), place.offset].append(path)
        if failures:
            kind = "errors" if report.fail_on == "error" else "findings"
            self.demands[path] = path, f"none of its {kind} is in a record of these inputs"
        if passed_over := len(placed) - len(failures):
            self.notes.append(
                f"--exclude {path} leaves out no record for a warning, of which it has {passed_over:,}. "
                "To leave those records out too, run the audit with --fail-on warning."
            )
        if any(finding.severity != "error" and not finding.other for finding in failures):
            self.notes.append(
                f"--exclude {path} leaves out only the records that it names. Where a warning sums up many records, "
                "the others stay; an audit with --spec names each of them."
            )


def read_exclusions(paths: Sequence[str] | None, record_files: Collection[str]) -> Exclusions:
    exclusions = Exclusions()
    for path in dict.fromkeys(paths or ()):
        if storage.is_folder(path) or storage.suffix(path) in _SUFFIXES_OF_DATA:
            raise UsageError(
                f"--exclude takes a list or an audit's report, and {path} is neither. To leave out the copies of its "
                "images, audit it together with the input, with `--fail-on warning --format json > report.json`, "
                "and give --exclude that report"
            )
        try:
            text = decode_text(storage.read_listing(path))
            report = msgspec.json.decode(text, type=_Report) if re.match(r'\s*\{\s*"', text) else None
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise UsageError(f"--exclude {path} is neither a list nor the JSON report of an audit: {error}") from None
        if report is None:
            exclusions.add_list(path, text)
        else:
            exclusions.add_report(path, report, record_files)
    return exclusions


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
    parts = path.replace("\\", "/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
