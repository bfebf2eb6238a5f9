"""Records and the state of the session, as the JSON that the page shows. `page/api.js` states its types."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from recordkit import storage
from recordkit.containers import verification
from recordkit.core.address import with_object
from recordkit.core.sample import Size
from recordkit.core.text import byte_size, some_of, valid_unicode
from recordkit.engine.marks.finding import describe_marks
from recordkit.reports import pictures
from recordkit.reports.record_text import record_fields
from recordkit.reports.shown import ShownRecord
from recordkit.rules import catalog
from recordkit.rules.boxes.geometry import as_fractions
from recordkit.viewer import episodes, tiles
from recordkit.viewer.listing import Listings
from recordkit.viewer.session import Session
from recordkit.viewer.table import Id, boxes_by_row, class_title, css_color
from recordkit.viewer.tags import WHOLE

Json = dict[str, Any]

_BOXES_ON_A_TILE = 150
_MOST_BOXES = 3000
_MOST_COLUMNS = 40
_MOST_FINDINGS = 200
_MOST_COPIES = 5


def overview(session: Session) -> Json:
    """What holds for the whole session. The first records tell whether there are pictures, and of what shape."""
    inputs, table = session.inputs, session.table

    def glance(row: int, shown: ShownRecord) -> tuple[Size | None, list[str], str | None]:
        return tiles.size_of(shown), list(record_fields(shown)), episodes.caption(shown)

    first = session.records.each(table, range(min(len(table), 20)), glance).values()
    sizes = [size for size, _, _ in first if size]
    has_pictures = bool(sizes or inputs.datasets) or any(schema.task for schema in inputs.schemas.values())
    columns = list(dict.fromkeys(key for _, keys, _ in first for key in keys))[:_MOST_COLUMNS]
    notes = [f"{place.file}: {defect.message}" for place, defect in inputs.defects_of_files[:3]]
    if compressed := [file.stored.size for file in inputs.files if file.compression]:
        notes.append(
            f"Compressed: each jump inflates a file from its start, up to {byte_size(max(compressed))}. "
            "`recordkit convert` writes plain shards."
        )
    return {
        "paths": list(map(valid_unicode, inputs.paths)),
        "columns": None if has_pictures else columns,
        "page_size": session.records.page_size,
        "are_episodes": any(caption for _, _, caption in first),
        "size": np.median(sizes, axis=0).tolist() if sizes else [400, 300],
        "notes": list(map(valid_unicode, notes)),
    }


def state(session: Session) -> Json:
    stage, report, warning = session.stage, session.audited and session.audited.report, ""
    try:
        session.book.refresh()
    except (OSError, ValueError) as error:
        warning = f"No mark can be saved. {error}"
    listings = session.listings()
    table, marked = listings.table, session.book.marked.values()
    return {
        "version": listings.version,
        "stage": stage,
        "progress": session.runner.progress,
        "failure": valid_unicode(" ".join(filter(None, [warning, session.failure]))),
        "records": len(table),
        "objects": len(table.box_rows),
        "has_names": table.has_names,
        "has_masks": table.index.details.has_masks,
        "has_classes": bool(table.titles),
        "rules_with_errors": list(report.findings.errors if report else ()),
        "errors": report.findings.total("error") if report else 0,
        "warnings": report.findings.total("warning") if report else 0,
        "marks": len(marked),
        "marks_text": describe_marks(marked),
        "marks_file": valid_unicode(session.book.path),
    }


def items(session: Session, listings: Listings, wanted: list[Id], as_table: bool) -> list[Json]:
    boxes = boxes_by_row(wanted)

    def describe(row: int, shown: ShownRecord) -> dict[int | None, Json]:
        cells = {"fields": _fields(shown, 8, 80)} if as_table else {}
        return {box: _item(session, listings, row, shown, box, _BOXES_ON_A_TILE) | cells for box in boxes[row]}

    described = session.records.each(listings.table, boxes, describe)
    return [described[row][box] for row, box in wanted]


def record(session: Session, listings: Listings, row: int) -> Json:
    """All that the page shows of one record."""
    table, audited = listings.table, session.audited
    shown, findings, others = session.records.one(table, row), [], list[int]()
    if audited:
        found = audited.findings(audited.tags.positions[audited.tags.of_row(row)][:_MOST_FINDINGS].tolist())
        findings = [
            {"rule": f.rule, "severity": f.severity, "box": f.box, "message": f.message}
            | {"symptom": catalog.rule_named(f.rule).symptom}
            for f in found
        ]
        others = audited.copies(row)
    partners = table.partners(np.array([row]))
    others = others if partners is None else partners.tolist()
    described = _item(session, listings, row, shown, None, _MOST_BOXES)
    described["findings"], described["fields"] = findings, _fields(shown, 60, 400)
    described["others"] = items(session, listings, [(other, None) for other in others[:_MOST_COPIES]], False)
    described["other_count"], described["episode"] = len(others), episodes.describe(shown)
    described["not_drawn"] = [] if described["episode"] else list(map(valid_unicode, pictures.with_any_image(shown)[1]))
    return described


def _item(session: Session, listings: Listings, row: int, shown: ShownRecord, box: int | None, most: int) -> Json:
    sample, place, size, tags = shown.sample, shown.place, tiles.size_of(shown), listings.findings
    own, marked, names = session.book.classes[shown.origin.path], session.book.marked, list(tags.names)
    found = list(zip(tags.boxes[tags.of_row(row)].tolist(), tags.kinds[tags.of_row(row)].tolist(), strict=True))
    faulty, objects, fractions = {own for own, _ in found}, sample.objects or (), as_fractions(sample, size)
    rules = list(dict.fromkeys(names[kind] for at, kind in found if box is None or at in (box, WHOLE)))
    errors = session.audited.report.findings.errors if session.audited else {}
    units = size if size and sample.in_pixels else (1, 1)

    def mark(box: int | None) -> Json | None:
        one = marked.get((place.identity, box))
        return {"action": one.mark.action, "class": one.mark.new_class} if one else None

    def describe_box(number: int) -> Json:
        thing, key = objects[number], (objects[number].label, objects[number].name)
        points = zip(*((thing.keypoints or [])[start::3] for start in range(3)), strict=False)
        return {
            "number": number,
            "corners": fractions[number],
            "class": class_title(own, key),
            "color": css_color(key),
            "is_faulty": number in faulty,
            "is_crowd": thing.crowd,
            "points": [(x / units[0], y / units[1]) for x, y, seen in points if seen > 0],
            "mark": mark(number),
        }

    return {
        "row": row,
        "box": box,
        "address": with_object(valid_unicode(place.address or str(place)), box),
        "name": valid_unicode(sample.name or episodes.caption(shown) or ""),
        "split": valid_unicode(shown.origin.split_title),
        "class": "" if objects else ", ".join(class_title(own, key) for key in sample.class_keys()[:20]),
        "pair": _pair(shown),
        "size": size,
        "crop": tiles.crop_of(fractions[box], size) if box is not None and size else tiles.WHOLE,
        "has_masks": bool(sample.class_mask) or any(thing.mask for thing in objects),
        "boxes": list(map(describe_box, range(min(len(objects), most)) if box is None else [box])),
        "box_count": len(objects),
        "rules": rules,
        "has_errors": any(rule in errors for rule in rules),
        "mark": mark(None),
        "damage": valid_unicode(sample.defects[0].message) if shown.is_damaged else "",
    }


def _fields(shown: ShownRecord, most_values: int, most_letters: int) -> dict[str, str]:
    def text(value: object) -> str:
        if isinstance(value, list):
            return f"[{some_of(map(text, value), len(value), 4)}]"
        return f"{value:.6g}" if isinstance(value, float) else str(value)[:most_letters]

    fields = record_fields(shown).items()
    listed = ((key, values) for key, values in fields if shown.features or not key.startswith("box "))
    return {valid_unicode(key): valid_unicode(some_of(map(text, v), len(v), most_values)) for key, v in listed}


def _pair(shown: ShownRecord) -> str:
    if not shown.origin.repeats_images or shown.sample.key is None:
        return ""
    number, is_second = divmod(shown.sample.key, 2)
    return ("one person" if _sameness(shown.origin.path)[number] else "two people") if is_second else f"pair {number}"


@functools.lru_cache(maxsize=16)
def _sameness(path: str) -> list[bool]:
    return verification.parse(storage.read_listing(path))[1]
