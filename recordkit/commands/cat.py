"""`recordkit cat`: records as JSON, one on each line."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

from recordkit import storage
from recordkit.commands import lookup
from recordkit.core.errors import UsageError
from recordkit.core.text import nearest_name, quoted, some_of
from recordkit.options.option import Option, Settings
from recordkit.options.shared import COLUMNS, IMAGES
from recordkit.parallel import Runner
from recordkit.reports.json_lines import JsonLines, columns_of, with_address
from recordkit.reports.shown import ShownRecord
from recordkit.rules.catalog import is_error
from recordkit.rules.files.framing import EmptyFile
from recordkit.sources.dataset import ReadOptions
from recordkit.sources.inputs import Inputs, gather

_RECORDS_PREVIEWED = 16
_KEYS_REMEMBERED = 1000


def _key_list(given: list[str]) -> list[str]:
    return list(dict.fromkeys(key.strip() for entry in given for key in entry.split(",") if key.strip()))


LIMIT: Option[int | None] = Option("limit", int, None, "Stop after N records.", "N", minimum=0)
KEYS: Option[Any] = Option("keys", str, (), "Print only these features.", "A,B", is_repeated=True, parse=_key_list)
BYTES = Option("as_base64", bool, False, "Give binary values as base64, and not as a description.", flags=("--bytes",))
ADDRESS = Option("address", bool, False, "Start each line with the record's address.")
OPTIONS = (LIMIT, KEYS, BYTES, ADDRESS, IMAGES, COLUMNS)


def cat(paths: storage.Paths, settings: Settings, on_damage: Callable[[str], None]) -> Iterator[str]:
    """A line for each record. `on_damage` is told of each file or record that cannot be read."""
    with Runner(jobs=1) as runner:
        inputs = gather(paths, runner, ReadOptions(images=settings[IMAGES], columns=settings[COLUMNS]))
    for place, defect in inputs.defects_of_files:
        if defect.rule != EmptyFile.name:  # Nothing of an empty file goes unprinted.
            on_damage(f"{place}: {defect.message} ({defect.rule})")
    rows = ((shown, columns_of(shown)) for shown in islice(_readable(inputs, on_damage), settings[LIMIT]))
    first = list(islice(rows, _RECORDS_PREVIEWED))
    lines, keys = JsonLines(settings[BYTES], [row for _, row in first]), settings[KEYS]
    unseen, others = dict.fromkeys(keys), dict[str, None]()
    for shown, row in chain(first, rows):
        if unseen:
            unseen = {key: None for key in unseen if key not in row}
            others |= dict.fromkeys(row if len(others) < _KEYS_REMEMBERED else ())
        line = lines.line({key: row[key] for key in keys if key in row} if keys else row, shown)
        yield with_address(line, shown.place.address) if settings[ADDRESS] else line
    if first:
        for key in unseen:
            nearest = nearest_name(key, others)
            advice = f"did you mean {quoted(nearest)}?" if nearest else f"they have {some_of(others, len(others), 12)}"
            raise UsageError(f"none of these records has the feature {quoted(key)}; {advice}")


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
