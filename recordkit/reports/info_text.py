"""The text that `info` prints."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from typing import Any

from recordkit.core.report import ReportFields
from recordkit.core.text import byte_size, plural, some_of
from recordkit.reports.feature_facts import length_facts, value_facts
from recordkit.reports.split_table import SplitTable, rows_of
from recordkit.reports.text import Line

_CLASSES_SHOWN = 20
_SMALLEST_SHOWN = 5


def info_lines(report: ReportFields) -> Iterator[Line]:
    for series in report.details["series"]:
        yield Line(series["pattern"], "strong")
        for name, value in _facts(series):
            yield Line(f"  {name + ':':<13} {value}")
        if series.get("features"):
            yield Line("  features:")
            yield from _feature_lines(series)
        if classes := series.get("classes"):
            yield Line(f"  {'classes:':<13} {len(classes):,} in use")
            yield from map(_class_line, classes[:_CLASSES_SHOWN])
            if len(classes) > _CLASSES_SHOWN:
                yield Line(f"    and {len(classes) - _CLASSES_SHOWN:,} more; --format json lists every one", "faint")
                yield Line("  the smallest classes:")
                yield from map(_class_line, heapq.nsmallest(_SMALLEST_SHOWN, classes, key=lambda entry: entry["count"]))
        yield Line()
    if (shares := report.details.get("shares")) and shares["classes"]:
        yield from _share_lines(rows_of(shares, _CLASSES_SHOWN))


def _share_lines(table: SplitTable) -> Iterator[Line]:
    rows = [("", list(table.records)), ("images counted", [f"{count:,}" for count in table.records.values()])]
    rows += [(name[:40], [share for share, _ in cells]) for name, cells in table.rows]
    first, width = max(len(name) for name, _ in rows), max(len(cell) for _, cells in rows for cell in cells)
    yield Line("The share of each split's images that has the class", "strong")
    for name, cells in rows:
        yield Line(f"  {name:<{first}}" + "".join(f"  {cell:>{width}}" for cell in cells))
    if table.left_out:
        yield Line(f"  and {table.left_out:,} more, whose shares differ less; --format json lists every one", "faint")
    yield Line()


def _class_line(entry: dict[str, Any]) -> Line:
    label = "" if entry["id"] is None else entry["id"]
    return Line(f"    {label:>6}  {entry['count']:>9,}  {entry['name'] or ''}".rstrip())


def _feature_lines(series: dict[str, Any]) -> Iterator[Line]:
    records, typed = series["sampled"] or series["records"], series.get("typed", {})
    stored = {key for one in typed.values() for key in one["keys"]}
    texts = {}
    for key, kind in series["features"].items():
        profile = kind and series["profile"].get(key)
        facts = [*_presence(profile, records), *length_facts(profile), *value_facts(profile)] if profile else []
        if sizes := series.get("bytes_per_pixel", {}).get(key):
            facts.append(f"{' or '.join(plural(size, 'byte') for size in sizes)} for each pixel")
        if key not in stored:
            texts[key] = f"{kind or 'no values':<5}  {'; '.join(facts)}"
    for key, one in typed.items():
        texts[key] = "; ".join(_typed_facts(one, series, records))
    width = min(60, max(map(len, texts), default=0))
    yield from (Line(f"    {key:<{width}}  {text}".rstrip()) for key, text in sorted(texts.items()))


def _typed_facts(typed: dict[str, Any], series: dict[str, Any], records: int) -> Iterator[str]:
    from recordkit.reports.typed_text import series_facts

    yield from series_facts(typed, "steps" in series)
    profile = series["profile"].get(typed["keys"][0], {"records": 0})
    yield from _presence(profile, records)
    if typed["encoding"] in ("plain", "text"):
        is_number = profile.get("kind") != "bytes" and (typed["dimensions"] or typed["dtype"] != "int64")
        said = ("min", "most_common") if is_number else ("min",)
        facts = value_facts({name: value for name, value in profile.items() if name not in said})
        yield from (fact.removeprefix("text of ") for fact in facts)


def _presence(profile: dict[str, Any], records: int) -> Iterator[str]:
    if profile["records"] < records:
        yield f"in {profile['records']:,} of {plural(records, 'record')}"


def _facts(series: dict[str, Any]) -> Iterator[tuple[str, str]]:
    files = plural(series["files"], "file") if "files" in series else None
    about = [series["format"], series.get("compression"), files, byte_size(series["size"])]
    yield "format", ", ".join(filter(None, about))
    yield "schema", "raw (the records have no image header)" if series["schema"] == "raw" else series["schema"]
    if "layout" in series:
        yield "layout", series["layout"] + ("" if series["indexed"] else ", no .idx")
    qualifier = "" if series["records_are"] == "exact" else f"{series['records_are']} "
    yield "records", f"{qualifier}{series['records']:,}"
    if series["sampled"]:
        yield "sampled", f"what follows comes from {plural(series['sampled'], 'record')}; --full reads every one"
    if steps := series.get("steps"):
        each = f"{steps['min']:,}" + f" to {steps['max']:,}" * (steps["max"] > steps["min"])
        episodes = series["sampled"] or series["records"]
        yield "episodes", f"{episodes:,}, with {plural(steps['total'], 'step')}; {each} each"
    if "boxes" in series:
        yield "boxes", f"{series['boxes']:,}, at most {series['most_boxes']:,} in one image"
    if formats := series.get("image_formats"):
        sizes = dict.fromkeys("{}x{}".format(*series[key]) for key in ("smallest_image", "largest_image"))
        listed = some_of((f"{count:,} {kind}" for kind, count in formats.items()), len(formats))
        yield "images", f"{listed}; {' to '.join(sizes)}"
    if series.get("num_classes"):
        yield "num_classes", str(series["num_classes"])
