"""The text that `info` prints."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from recordkit.core.report import Report
from recordkit.core.text import byte_size, plural, some_of
from recordkit.reports.text import Line

_CLASSES_SHOWN = 20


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
