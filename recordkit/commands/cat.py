"""`recordkit cat`: records as JSON, one on each line."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain, islice

from recordkit import storage
from recordkit.commands import lookup
from recordkit.commands.command import read_options
from recordkit.commands.sought import Sought
from recordkit.options.option import Option, Settings, count_option, list_option
from recordkit.options.shared import COLUMNS, IMAGES
from recordkit.parallel import Runner
from recordkit.reports.json_lines import JsonLines, columns_of, with_address
from recordkit.reports.shown import ShownRecord
from recordkit.rules.catalog import is_error
from recordkit.rules.files.framing import EmptyFile
from recordkit.sources.gathering import gather
from recordkit.sources.inputs import Inputs

_RECORDS_PREVIEWED = 16


def _key_list(given: list[str]) -> list[str]:
    return list(dict.fromkeys(key.strip() for entry in given for key in entry.split(",") if key.strip()))


LIMIT = count_option("limit", "Stop after N records.", minimum=0)
KEYS = list_option("keys", "Print only these features.", "A,B", _key_list)
BYTES = Option("as_base64", bool, False, "Give binary values as base64, and not as a description.", flags=("--bytes",))
ADDRESS = Option("address", bool, False, "Start each line with the record's address.")
OPTIONS = (LIMIT, KEYS, BYTES, ADDRESS, IMAGES, COLUMNS)


def cat(paths: storage.Paths, settings: Settings, on_damage: Callable[[str], None]) -> Iterator[str]:
    """A line for each record. `on_damage` is told of each file or record that cannot be read."""
    inputs = gather(paths, Runner(jobs=1), read_options(settings))
    for place, defect in inputs.defects_of_files:
        if defect.rule != EmptyFile.name:  # Nothing of an empty file goes unprinted.
            on_damage(f"{place}: {defect.message} ({defect.rule})")
    rows = ((shown, columns_of(shown)) for shown in islice(_readable(inputs, on_damage), settings[LIMIT]))
    first = list(islice(rows, _RECORDS_PREVIEWED))
    lines, keys = JsonLines(settings[BYTES], [row for _, row in first]), settings[KEYS]
    sought = Sought("feature", keys)
    for shown, row in chain(first, rows):
        if sought.unmet:
            sought.is_among(row, row)
        line = lines.line({key: row[key] for key in keys if key in row} if keys else row, shown)
        yield with_address(line, shown.place.address) if settings[ADDRESS] else line
    if first:
        sought.require_all_met("none of these records")


def _readable(inputs: Inputs, on_damage: Callable[[str], None]) -> Iterator[ShownRecord]:
    for fetch in lookup.in_order(inputs):
        shown = fetch()
        is_unparsed = shown.origin.format == "tfrecord" and shown.features is None and shown.sample.defects
        if shown.is_damaged or is_unparsed:
            on_damage(f"{shown.place}: {shown.sample.defects[0].message} ({shown.sample.defects[0].rule})")
        elif lookup.is_an_example(shown):
            if shown.origin.file is None:  # The row lacks what could not be read, such as a missing image.
                for defect in filter(is_error, shown.sample.defects):
                    on_damage(f"{shown.place}: {defect.message} ({defect.rule})")
            yield shown
