"""The text and the JSON in which `show` prints a record."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from recordkit.containers import recordio
from recordkit.core.sample import Feature
from recordkit.core.text import byte_size, plural, quoted, some_of
from recordkit.images.content import describe
from recordkit.images.probe import ImageError, probe, recognise
from recordkit.reports.json import listing_as_json
from recordkit.reports.pictures import ShownRecord
from recordkit.reports.text import Line, describe_place

_VALUES_SHOWN = 12


def record_fields(shown_record: ShownRecord) -> dict[str, Any]:
    """What a record holds, as JSON values. Long or binary values are described."""
    sample = shown_record.sample
    if shown_record.features is not None:
        return {key: _values(feature) for key, feature in sorted(shown_record.features.items())}
    fields: dict[str, Any] = {"problem": [defect.message for defect in sample.defects]}
    if shown_record.payload is not None:
        packed = recordio.unpack(shown_record.payload)
        fields |= (
            {"range": list(packed.labels)}
            if packed and packed.is_range
            else {"payload": [_bytes(shown_record.payload)]}
        )
    fields |= {
        "image": sample.image and [_bytes(sample.image)],
        "label": sample.vector and _values(Feature("float", sample.vector)),
    }
    for index, thing in enumerate(sample.objects or ()):
        fields[f"box {index}"] = [thing.name or thing.label, *_values(Feature("float", list(thing.box)))]
    return {key: values for key, values in fields.items() if values}


def records_as_json(shown_records: Iterable[ShownRecord]) -> str:
    return listing_as_json(
        "records",
        [shown_record.place._asdict() | {"features": record_fields(shown_record)} for shown_record in shown_records],
    )


def record_lines(shown_records: Sequence[ShownRecord], sheet: str | None, in_full: bool) -> Iterator[Line]:
    for shown_record in shown_records if in_full else ():
        yield Line(describe_place(shown_record.place), "strong")
        fields = record_fields(shown_record)
        width = min(60, max(map(len, fields), default=0))
        for key, values in fields.items():
            kind = f"{shown_record.features[key].kind or '':<9}" if shown_record.features else ""
            shown = some_of(
                (f"{v:.6g}" if isinstance(v, float) else str(v)[:200] for v in values), len(values), _VALUES_SHOWN
            )
            yield Line(f"  {key:<{width}}  {kind}{shown or '(empty)'}")
        yield Line()
    if sheet:
        yield Line(f"Drew {plural(len(shown_records), 'record')} on {sheet}.", "good")


def _values(feature: Feature) -> list[Any]:
    if feature.kind == "sequence":
        return [_values(step) for step in feature.values]
    if feature.kind == "bytes":
        return [_bytes(value) for value in feature.values]
    return [value if value - value == 0 else str(value) for value in feature.values]  # JSON has no NaN.


def _bytes(data: bytes) -> str:
    if recognise(data):
        try:
            info = probe(data)
        except ImageError:
            return f"<a damaged image, {byte_size(len(data))}>"
        return f"<{info.format.upper()} {info.width}x{info.height} {info.color}, {byte_size(len(data))}>"
    try:
        if len(data) <= 200:
            return data.decode() or '""'
    except UnicodeDecodeError:
        pass
    return f"<{describe(data) or 'binary'}, {byte_size(len(data))}: {quoted(data[:24])}>"
