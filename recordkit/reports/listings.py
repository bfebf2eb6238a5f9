"""Text that describes rather than judges: `info`, `show` and `rules`."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from recordkit.containers import recordio
from recordkit.core.report import Report
from recordkit.core.sample import Feature
from recordkit.core.text import byte_size, plural, quoted, some_of
from recordkit.images.content import describe
from recordkit.images.probe import ImageError, probe, recognise
from recordkit.reports.json import VERSION
from recordkit.reports.pictures import ShownRecord
from recordkit.reports.text import Line, describe_place, wrapped
from recordkit.rules.rule import Rule

_CLASSES_SHOWN = 20
_VALUES_SHOWN = 12


def info_lines(report: Report) -> Iterator[Line]:
    for series in report.details["series"]:
        yield Line(series["pattern"], "strong")
        for name, value in _facts(series):
            yield Line(f"  {name + ':':<13} {value}")
        if features := series.get("features"):
            yield Line("  features:")
            width = min(60, max(map(len, features)))
            yield from (Line(f"    {key:<{width}}  {kind or 'no values'}") for key, kind in features.items())
        if classes := series.get("classes"):
            yield Line(f"  {'classes:':<13} {len(classes):,} in use")
            for entry in classes[:_CLASSES_SHOWN]:
                label = "" if entry["id"] is None else entry["id"]
                yield Line(f"    {label:>6}  {entry['count']:>9,}  {entry['name'] or ''}".rstrip())
            if len(classes) > _CLASSES_SHOWN:
                yield Line(f"    and {len(classes) - _CLASSES_SHOWN:,} more; --format json lists every one", "faint")
        yield Line()


def _facts(series: dict[str, Any]) -> Iterator[tuple[str, str]]:
    about: list[str | None] = [
        series["format"],
        series.get("compression"),
        plural(series["files"], "file") if "files" in series else None,
    ]
    yield "format", ", ".join(filter(None, [*about, byte_size(series["size"])]))
    yield "schema", "raw (the records have no image header)" if series["schema"] == "raw" else series["schema"]
    if "layout" in series:
        yield "layout", series["layout"] + ("" if series["indexed"] else ", no .idx")
    qualifier = "" if series["records_are"] == "exact" else f"{series['records_are']} "
    yield "records", f"{qualifier}{series['records']:,}"
    if series["sampled"]:
        yield "sampled", f"what follows comes from {plural(series['sampled'], 'record')}; --full reads every one"
    if "boxes" in series:
        yield "boxes", f"{series['boxes']:,}, at most {series['most_boxes']:,} in one image"
    if formats := series.get("image_formats"):
        sizes = dict.fromkeys("{}x{}".format(*series[key]) for key in ("smallest_image", "largest_image"))
        yield (
            "images",
            f"{some_of((f'{count:,} {kind}' for kind, count in formats.items()), len(formats))}; {' to '.join(sizes)}",
        )
    if series.get("num_classes"):
        yield "num_classes", str(series["num_classes"])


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
    return _as_json(
        "records",
        [shown_record.place._asdict() | {"features": record_fields(shown_record)} for shown_record in shown_records],
    )


def rules_as_json(rules: Iterable[Rule]) -> str:
    keys = ("name", "family", "severity", "finds", "symptom", "fix", "errors")
    return _as_json("rules", [{key: getattr(rule, key) for key in keys} for rule in rules])


def _as_json(key: str, entries: list[dict[str, Any]]) -> str:
    return json.dumps({"version": VERSION, key: entries}, indent=2) + "\n"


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


def rule_table(rules: Iterable[Rule]) -> Iterator[Line]:
    family = None
    for rule in rules:
        if rule.family != family:
            family = rule.family
            yield Line(family, "strong")
        summary = rule.finds.partition(". ")[0].rstrip(".")
        yield Line(f"  {rule.name:<22} {rule.severity:<8} {summary if len(summary) <= 76 else summary[:73] + '...'}")
    yield Line()
    yield Line("`recordkit rules NAME` tells a rule's symptom in training, and its fix.", "faint")


def rule_lines(rules: Iterable[Rule]) -> Iterator[Line]:
    for rule in rules:
        yield Line(f"{rule.name} ({rule.severity}, family {rule.family})", "strong")
        for title, text in (("Finds", rule.finds), ("In training", rule.symptom), ("Fix", rule.fix)):
            yield from wrapped(f"{title}: {text}", "  ")
        yield from (Line(f"  Seen as: {error}", "faint") for error in rule.errors)
        yield Line()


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
