"""What `--exclude FILE` names: the lines of a list, or the records that failed an audit, by its JSON report."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np

from recordkit import storage
from recordkit.containers.recordio.index import index_file
from recordkit.core.address import Address
from recordkit.core.errors import UsageError
from recordkit.core.sample import Location
from recordkit.core.text import decode_text, numbered_lines, quoted, some_of, valid_unicode
from recordkit.engine.index_scan import Named
from recordkit.engine.same_file import endings, may_be, same_file_among
from recordkit.rules.dataset.copies import ConflictingDuplicate
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import rows_of_file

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
    names: dict[str, list[Named]] = field(default_factory=dict)
    """What asks for each name, path, id or key."""
    records: dict[tuple[str, int], list[Named]] = field(default_factory=dict)
    """What asks for each record of a file, by the path of the input and the offset."""
    images: dict[tuple[str | None, str | None], set[tuple[str, str]]] = field(default_factory=dict)
    """For the name and id of an image of a dataset: each report that has it at fault, and in which annotation file."""
    notes: list[str] = field(default_factory=list)
    """What the user might expect to be left out, and is not."""
    indexed: set[str] = field(default_factory=set)
    """The inputs whose records have keys."""
    marked: dict[Location, list[Named]] = field(default_factory=dict)
    """What --marks asks for, by the identity of the record."""

    def naming(self, place: Location) -> list[Named]:
        name = valid_unicode(place.image or "")
        if place.offset is None:
            reported = self.images.get((name or None, place.image_id), ())
            found = [Named(report) for report, path in reported if may_be(path, place.file)]
        else:
            found = list(self.records.get((place.file, place.offset), ()))
        if self.marked:
            found += self.marked.get(place.identity, ())
        if not self.names:
            return found
        has_key = place.record is not None and (place.offset is None or place.file in self.indexed)
        number = place.image_id or (str(place.record) if has_key else None)
        paths = [
            valid_unicode(place.address or ""),
            *endings(storage.split_url(place.path).path if place.path else name),
        ]
        # A bare number means an id where there are ids, and not a file that happens to be called so.
        stem = storage.stem(name) if name and not (number and storage.stem(name).isdecimal()) else ""
        spellings = dict.fromkeys([name, number, *paths[place.offset is not None :], stem])
        return found + [named for own in spellings if own for named in self.names.get(own, ())]

    def require_matches(self, matched: Collection[str]) -> None:
        unmatched = [where for demand, where in self.demands.items() if demand not in matched]
        if unmatched:
            path = unmatched[0][0]
            own = [text for file, text in unmatched if file == path]
            cause = (
                own[0]
                if path in self.demands
                else f"no image has the address, name, id or key {some_of(own, len(own))}"
            )
            raise UsageError(f"--exclude {path}: {cause}")

    def add_list(self, path: str, text: str, inputs: Inputs) -> None:
        count, input_for = len(self.demands), same_file_among(inputs.schemas)
        numbered: dict[str, list[tuple[int, Named]]] = defaultdict(list)
        for number, line in numbered_lines(text):
            demand, entry = f"{path}:{number}", _COMMENT.sub("", line)
            for spelling in {entry, line} - {""}:  # A file's name may hold a `#` too.
                spelling = spelling.strip('"').replace("\\", "/").removeprefix("./")
                address = Address.parse(spelling)
                if address.record is not None and (file := input_for(address.path)):
                    numbered[file].append((address.record, Named(demand, address.box)))
                    continue
                self.names.setdefault(spelling, []).append(Named(demand))
                if address.box is not None:
                    self.names.setdefault(spelling.rpartition(":")[0], []).append(Named(demand, address.box))
            if entry:
                self.demands[demand] = path, f"{quoted(entry)} (line {number})"
        for own in (file for file in inputs.files if file.path in numbered and not file.defect):
            rows = rows_of_file(inputs.origin(own), own)
            rows = rows.take(np.flatnonzero(np.isin(rows.numbers, [record for record, _ in numbered[own.path]])))
            offsets = dict(zip(rows.numbers.tolist(), rows.offsets.tolist(), strict=True))
            for record, named in numbered[own.path]:
                self.records.setdefault((own.path, offsets.get(record, -1)), []).append(named)
        if len(self.demands) == count:
            self.notes.append(f"--exclude {path} is empty, and leaves out nothing.")

    def add_report(self, path: str, report: _Report, record_files: Collection[str]) -> None:
        placed = [f for f in report.findings if f.offset is not None or f.image or f.image_id]
        failures = [f for f in placed if f.severity in ("error", report.fail_on)]
        input_for = same_file_among(record_files)
        for finding in failures:
            places: list[_Place] = [finding]
            if finding.other and finding.rule == ConflictingDuplicate.name:
                places.append(finding.other)  # Nothing tells which of the two classes is right.
            elif finding.other and not input_for(finding.file) and input_for(finding.other.file):
                places = [finding.other]  # The copy that is named lies in a benchmark, or another file that stays.
            for place in places:
                if place.offset is None:
                    self.images.setdefault((place.image, place.image_id), set()).add((path, place.file))
                else:
                    self.records.setdefault((input_for(place.file), place.offset), []).append(Named(path))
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


def read_exclusions(paths: Sequence[str] | None, inputs: Inputs) -> Exclusions:
    exclusions = Exclusions(indexed={f.path for f in inputs.files if paths and f.is_recordio and index_file(f)})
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
            exclusions.add_list(path, text, inputs)
        else:
            exclusions.add_report(path, report, inputs.schemas)
    return exclusions
