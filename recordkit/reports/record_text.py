"""The text and the JSON in which `show` prints a record."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from recordkit.containers import recordio
from recordkit.core.sample import Feature
from recordkit.core.text import byte_size, quoted, some_of, valid_unicode
from recordkit.images.content import describe
from recordkit.images.probe import ImageError, probe, recognise
from recordkit.reports.json import listing_as_json
from recordkit.reports.shown import ShownRecord, describe_fault
from recordkit.reports.text import Line, describe_place
from recordkit.reports.typed_text import typed_of
from recordkit.typed import wav

if TYPE_CHECKING:
    from recordkit.reports.sheet import Sheet

_VALUES_SHOWN = 12


def record_fields(record: ShownRecord) -> dict[str, Any]:
    """What a record holds, as JSON values. Long or binary values are described."""
    sample = record.sample
    if record.features is not None:
        return {key: _values(feature) for key, feature in sorted(record.features.items())}
    fields: dict[str, Any] = {"problem": [defect.message for defect in sample.defects]}
    if record.payload is not None:
        packed = recordio.unpack(record.payload) if record.origin.format == "recordio" else None
        fields |= (
            {"range": list(packed.labels)}
            if packed and packed.is_range
            else {"payload": [describe_bytes(record.payload)]}
        )
    fields |= {
        "image": sample.image and [describe_bytes(sample.image)],
        "mask": sample.class_mask and [describe_bytes(sample.class_mask)],
        "label": sample.vector and _values(Feature("float", sample.vector)),
        "class": [name] if (name := record.known_name(sample.label, sample.label_name)) else None,
    }
    for index, thing in enumerate(sample.objects or ()):
        fields[f"box {index}"] = [thing.name or thing.label, *_values(Feature("float", list(thing.box)))]
    return {key: values for key, values in fields.items() if values}


def records_as_json(records: Sequence[ShownRecord], sheet: Sheet | None) -> str:
    entries = [
        record.place._asdict()
        | {
            "address": record.place.address,
            "features": record_fields(record),
            "typed": {key: {"dtype": one.dtype, "shape": one.shape} for key, one in typed_of(record).items()},
            "findings": [{"rule": f.rule, "box": f.box, "message": valid_unicode(f.message)} for f in record.faults],
        }
        for record in records
    ]
    if sheet:
        for entry, is_drawn, omitted in zip(entries, sheet.drawn, sheet.omitted, strict=True):
            entry |= {"drawn": is_drawn, "not_drawn": omitted}
    return listing_as_json("records", entries)


def record_lines(records: Sequence[ShownRecord]) -> Iterator[Line]:
    """Each record with all its features."""
    for record in records:
        yield Line(describe_place(record.place), "strong")
        fields = record_fields(record)
        rows: dict[str, tuple[str, str]] = {
            key: ((record.features[key].kind or "") if record.features else "", _listed(v)) for key, v in fields.items()
        }
        for key, typed in typed_of(record).items():
            flat = rows.get(typed.feature.values_key, ("", "(empty)"))[1]
            for name in typed.feature.stored_keys:
                rows.pop(name, None)
            rows[key] = typed.type_text, typed.preview() or flat
        width = min(60, max(map(len, rows), default=0))
        type_width = max([9, *(len(kind) + 2 for kind, _ in rows.values())]) if record.features else 0
        for key, (kind, text) in sorted(rows.items()) if record.features else rows.items():
            yield Line(f"  {key:<{width}}  {kind:<{type_width}}{text}")
        yield from _fault_lines(record, said=fields.get("problem", ()) if record.features is None else ())
        yield Line()


def _listed(values: list[Any]) -> str:
    texts = (f"{value:.6g}" if isinstance(value, float) else str(value)[:200] for value in values)
    return some_of(texts, len(values), _VALUES_SHOWN) or "(empty)"


def place_lines(records: Sequence[ShownRecord]) -> Iterator[Line]:
    """Each record's place alone, as text that can be copied, which a caption cannot."""
    for record in records:
        yield Line(describe_place(record.place))
        yield from _fault_lines(record)
    yield Line()


def _fault_lines(record: ShownRecord, said: Sequence[str] = ()) -> Iterator[Line]:
    return (Line(f"  {describe_fault(fault)}", "error") for fault in record.faults if fault.message not in said)


def _values(feature: Feature) -> list[Any]:
    if feature.kind == "sequence":
        return [_values(step) for step in feature.values]
    if feature.kind == "bytes":
        return [describe_bytes(value) for value in feature.values]
    return [value if value - value == 0 else str(value) for value in feature.values]  # JSON has no NaN.


def describe_bytes(data: bytes) -> str:
    """Short text as it is, and anything else as a description in angle brackets."""
    if recognise(data):
        try:
            info = probe(data)
        except ImageError:
            return f"<a damaged image, {byte_size(len(data))}>"
        return f"<{info.format.upper()} {info.width}x{info.height} {info.color}, {byte_size(len(data))}>"
    with contextlib.suppress(ValueError):
        return f"<{wav.read(data)}, {byte_size(len(data))}>"
    with contextlib.suppress(UnicodeDecodeError):
        if len(data) <= 200 and b"\0" not in data:
            return data.decode() or '""'
    return f"<{describe(data) or 'binary'}, {byte_size(len(data))}: {quoted(data[:24])}>"
