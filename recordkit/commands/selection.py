"""Which records `show` shows: by image, by class, by rule, by number or at random."""

from __future__ import annotations

import functools
import random
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

from recordkit.commands import lookup
from recordkit.commands.sought import Sought
from recordkit.core.errors import RecordkitError, UsageError
from recordkit.core.findings import place_of
from recordkit.core.report import ReportFields
from recordkit.core.sample import Defect, Location
from recordkit.core.text import plural, some_of, text_of
from recordkit.engine.same_file import endings
from recordkit.options.option import Option, Settings, count_option, list_option
from recordkit.reports.shown import ShownRecord
from recordkit.rules import catalog
from recordkit.rules.checker import Checker, can_run
from recordkit.rules.images.mask_view import classes_in_mask
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.policy import Policy
from recordkit.schemas.batch import Batch, Record
from recordkit.sources.inputs import Inputs

SHEET_RECORDS = 24
MOST_RECORDS = 600
_NAME_KEY = re.compile(r"(?i)(^|[/_])((file_?)?name|(file_?)?path|id)$")
_CLASS_KEY = re.compile(r"(?i)(^|[/_])(labels?|class(es)?|target)$")
_VISIBLE_FAMILIES = ("images", "boxes", "labels")


def _few_enough(count: int) -> int:
    if count > MOST_RECORDS:
        raise UsageError(f"show takes at most {MOST_RECORDS} records, not {count:,}; `recordkit cat` prints any number")
    return count


RECORD = list_option(
    "record", "The record with this address, this number, or this key in a .rec; may be repeated.", "ADDRESS"
)
IMAGE = list_option("image", "The image with this file name or id; may be repeated.", "NAME")
CLASS = list_option(
    "class_name", "Records that hold this class, by name or id; may be repeated.", "NAME", flags=("--class",)
)
RULE = list_option("rule", "Records that break this rule or family of rules.", "RULE", catalog.expand)
RANDOM = count_option("random", "Choose N records at random, and not the first ones.", parse=_few_enough)
SEED: Option[int | None] = Option("seed", int, None, "Makes --random choose the same records each time.", "N")
LIMIT = count_option("limit", f"The most records to show; by default {SHEET_RECORDS}.", parse=_few_enough)
OPTIONS: tuple[Option[Any], ...] = (RECORD, IMAGE, CLASS, RULE, RANDOM, SEED, LIMIT)

Selection = tuple[list[ShownRecord], list[str]]
"""The records, and sentences about what was asked for and is not shown."""


def is_searching(settings: Settings) -> bool:
    return any(settings[option] for option in (IMAGE, CLASS, RULE, RANDOM))


def require_agreement(settings: Settings) -> None:
    if settings[RECORD] and (is_searching(settings) or settings[LIMIT]):
        raise UsageError("--record names the records itself; leave out --image, --class, --rule, --random and --limit")
    if settings[RANDOM] and settings[LIMIT]:
        raise UsageError("--random N is a limit already; leave out --limit")


def select(inputs: Inputs, settings: Settings, report: ReportFields | None, by_default: int) -> Selection:
    """`report` is the audit for --rule. With no choice at all, the first `by_default` records are shown."""
    if settings[RECORD]:
        return [_with_faults(lookup.addressed(inputs, address)) for address in settings[RECORD]], []
    limit = settings[RANDOM] or settings[LIMIT] or (SHEET_RECORDS if is_searching(settings) else by_default)
    images, classes = Sought("image", settings[IMAGE]), Sought("class", settings[CLASS])
    test = functools.partial(_matches, images, classes) if images.names or classes.names else None
    if report is not None:
        return _breaking_rules(inputs, report, settings, test, limit)
    if settings[RANDOM]:
        records = lookup.at_random(inputs, limit, settings[SEED], test)
    else:
        found = filter(lookup.is_an_example, (fetch() for fetch in lookup.in_order(inputs, test)))
        records = list(islice(found, limit + bool(test)))
    if len(records) > limit:
        way = "raise --limit to see them" if limit < MOST_RECORDS else "`recordkit view` shows any number"
        return list(map(_with_faults, records[:limit])), [f"More records match; {way}."]
    for sought in (images, classes):
        sought.require_all_met(f"no record of {', '.join(inputs.paths)}")
    return list(map(_with_faults, records)), []


def _matches(images: Sought, classes: Sought, shown: ShownRecord) -> bool:
    """A record matches if it is one of the images, and holds one of the classes."""
    is_image = not images.names or images.is_among(_image_names(shown), [shown.sample.name])
    if not classes.names:
        return is_image
    keys = list(_classes(shown))
    names, ids = [shown.class_name(*key) for key in keys], [str(label) for label, _ in keys if label is not None]
    return classes.is_among([*names, *ids], names) and is_image


def _image_names(shown: ShownRecord) -> set[str]:
    """A name may be given without its folders or its suffix."""
    name, file = shown.sample.name or "", shown.sample.image_file
    stem = PurePosixPath(name.replace("\\", "/")).stem
    own = () if name else _own_values(shown, _NAME_KEY)
    return {name, *endings(name), stem, shown.sample.image_id or "", file.path if file else "", *own} - {""}


def _own_values(shown: ShownRecord, pattern: re.Pattern[str]) -> Iterator[str]:
    """Where no schema says which feature has the name or the class, the key may tell."""
    for key, (kind, values) in (shown.features or {}).items():
        if kind in ("bytes", "int64") and pattern.search(key):
            yield from (text_of(value[:1000]) if kind == "bytes" else str(value) for value in values)


def _classes(shown: ShownRecord) -> Iterator[tuple[int | None, str | None]]:
    yield from shown.sample.class_keys()
    if shown.sample.label is None and shown.sample.objects is None:
        yield from ((None, name) for name in _own_values(shown, _CLASS_KEY))
    if shown.sample.label is None and shown.sample.label_name:
        yield None, shown.sample.label_name
    yield from ((label, None) for label in classes_in_mask(shown.sample.class_mask))


def _with_faults(shown: ShownRecord) -> ShownRecord:
    """The record with what is wrong in its picture, boxes and labels, as far as it shows by itself."""
    if not shown.origin.task or shown.is_damaged:
        return shown._replace(faults=shown.sample.defects)
    policy = Policy().for_origin(shown.origin)
    rules = [rule for rule in catalog.RULES if rule.family in _VISIBLE_FAMILIES and can_run(rule, policy)]
    record = Record(shown.place, shown.sample, shown.features, None, shown.origin.schema)
    batch = InspectedBatch(Batch(shown.origin, [record]), policy)
    if shown.payload is None:
        Checker(rules).check(batch)
    faults = [fault for fault in batch.records[0].defects if fault.box is not None or catalog.is_error(fault)]
    return shown._replace(faults=tuple(faults))


def _breaking_rules(
    inputs: Inputs, report: ReportFields, settings: Settings, test: lookup.Test | None, limit: int
) -> Selection:
    rules = some_of(sorted(settings[RULE]), len(settings[RULE]))
    if not report.findings and not report.checked:
        raise UsageError(f"{rules} examined no record here. {_why_idle(settings[RULE])}")
    places = dict.fromkeys(place_of(finding) for finding in report.findings)
    ordered = [place for place in places if place.offset is not None or place.image]
    if settings[RANDOM]:
        random.Random(settings[SEED]).shuffle(ordered)
    if test:
        passing = {place for place, shown in lookup.at_places(inputs, ordered) if test(shown)}
        ordered = [place for place in ordered if place in passing]
    faults: dict[Location, list[Defect]] = {place: [] for place in ordered[:limit]}
    for finding in report.findings:
        if (place := place_of(finding)) in faults:
            faults[place].append(Defect(finding.rule, finding.message, finding.box, other=finding.other))
    records = _with_twins(inputs, faults)
    if not records:
        message = f"there is nothing to show: no {'such record' if test else 'record'} breaks {rules}"
        if first := next(iter(report.findings), None):
            count = plural(len(report.findings), "finding")
            message += f"; `recordkit audit` lists the {count}, starting with {place_of(first)}: {first.message}"
        raise RecordkitError(message)
    shown = {record.place for record in records if record.faults}
    notes = []
    if len(ordered) > limit:
        notes.append(f"These are {len(shown):,} of the {len(ordered):,} records that break {rules}.")
    if unplaced := len(places) - len(ordered) + len(faults) - len(shown) if not test else 0:
        notes.append(f"Findings at {plural(unplaced, 'other place')} belong to no record; `recordkit audit` has them.")
    return records, notes


def _why_idle(names: Collection[str]) -> str:
    """A rule's description tells what data and which option it needs."""
    if len(names) > 1:
        return "`recordkit rules RULE` tells what each one needs."
    return f"It is meant for this: {catalog.rule_named(next(iter(names))).finds}"


def _with_twins(inputs: Inputs, faults: dict[Location, list[Defect]]) -> list[ShownRecord]:
    """Each record with its faults, and after it the one that it repeats."""
    twins = {place: [f.other for f in found if f.other][:1] for place, found in faults.items()}
    fetched = dict(lookup.at_places(inputs, {*faults, *(twin for found in twins.values() for twin in found)}))
    records = []
    for place in filter(fetched.__contains__, faults):
        records.append(fetched[place]._replace(faults=tuple(faults[place])))
        records += [fetched[twin] for twin in twins[place] if twin in fetched]
    return records
