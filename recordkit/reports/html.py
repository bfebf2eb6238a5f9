"""An audit or a comparison as one self-contained page, with no script."""

from __future__ import annotations

import base64
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from recordkit.core.changes import Change
from recordkit.core.findings import Finding, place_of
from recordkit.core.report import ReportFields
from recordkit.core.sample import ClassKey, Defect, Location
from recordkit.core.text import plural, printable
from recordkit.reports import diff_text, pictures, split_table, text
from recordkit.reports.feature_facts import describe_features, length_facts, value_facts
from recordkit.reports.shown import ShownRecord
from recordkit.rules import catalog
from recordkit.rules.features.profiles import WholeProfile
from recordkit.rules.labels.shares import Shares
from recordkit.rules.rule import Observations
from recordkit.rules.statistics import Statistics, size_bin
from recordkit.sources.inputs import Inputs

Fetch = Callable[[Inputs, Iterable[Location]], Iterable[tuple[Location, ShownRecord]]]

_PICTURE_BUDGET = 7_000_000  # With the longest texts, the page stays under 10 MB.
_LONGEST_TEXT = 400
_LONGEST_SENTENCE = 2000
_CLASSES_PICTURED = 48
_CLASSES_LISTED = 40
_CLASSES_PLOTTED = 20
_SERIES_PROFILED = 6
_OFFENDER_SIDE = 360
_SAMPLE_SIDE = 200


class _Shot(NamedTuple):
    """One picture that the page wants."""

    place: Location
    side: int
    box: int | None = None
    only_class: ClassKey | None = None


def render(report: ReportFields, inputs: Inputs, seen: Observations, fetch: Fetch) -> str:
    statistics, series = seen[Statistics], seen.each(WholeProfile)
    splits = split_table.side_by_side(seen.each(Shares), inputs.names_of)
    origins = [*map(inputs.origin, inputs.readable_files), *(part.origin for part in inputs.sample_lists())]
    names = {label: name for origin in origins for label, name in inputs.names_of(origin).items()}

    def class_name(pair: ClassKey) -> str:
        label, name = pair
        return name or ("unnamed" if label is None else names.get(label, f"label {label}"))

    rules = text.worst_first(report.findings)
    offenders = {rule: [(f, *_shots_of(f)) for f in report.findings.examples[rule]] for rule in rules}
    commonest: dict[str, ClassKey] = {}
    by_name = Counter[str]()
    for pair, count in statistics.classes.items():
        by_name[class_name(pair)] += count
    for pair, _ in statistics.classes.most_common():
        if pair in statistics.examples and len(commonest) < _CLASSES_PICTURED:
            commonest.setdefault(class_name(pair), pair)
    samples = {
        pair: [_Shot(place, _SAMPLE_SIDE, None, pair) for place in statistics.examples[pair]]
        for pair in commonest.values()
    }
    shots = [
        *(shot for pairs in offenders.values() for _, *both in pairs for shot in both if shot),
        *(s for of_class in samples.values() for s in of_class),
    ]
    return _filled(
        "page.html",
        report=report,
        title=", ".join(inputs.paths),
        verdict=text.verdict(report),
        baseline="baseline" in report.details and text.describe_baseline(report.details["baseline"]),
        checked=text.what_was_checked(report),
        rules=[catalog.rule_named(rule) for rule in rules],
        offenders=offenders,
        samples=[(class_name(pair), statistics.classes[pair], of_class) for pair, of_class in samples.items()],
        classes=len(by_name),
        plots=_plots(statistics, by_name),
        splits=splits and split_table.rows_of(splits, _CLASSES_LISTED),
        profiles=[one for one in series[:_SERIES_PROFILED] if one.profile.keys],
        series=len(series),
        pictures=_take(shots, inputs, fetch),
        wording_of=text.wording_of,
        describe_features=describe_features,
        length_facts=length_facts,
        value_facts=value_facts,
    )


def _plots(statistics: Statistics, classes: Counter[str]) -> list[tuple[str, str, list[tuple[str, int]]]]:
    """The title, the unit and the bars of each."""
    counted = f"{'boxes' if statistics.boxes_per_image else 'images'} of each"
    if len(classes) > _CLASSES_PLOTTED:
        counted += f" of the {_CLASSES_PLOTTED} commonest, among {len(classes):,}"
    per_image: Counter[int] = Counter()
    for boxes, images in statistics.boxes_per_image.items():
        per_image[size_bin(boxes)] += images
    charts = [
        ("Class counts", counted, classes.most_common(_CLASSES_PLOTTED)),
        ("Box sizes", "root of the area, in pixels", _doubling_bars(statistics.box_sizes)),
        ("Boxes per image", "images with that many", _doubling_bars(per_image)),
        ("Image sizes", "longer side, in pixels", _doubling_bars(statistics.image_sizes)),
    ]
    return [chart for chart in charts if chart[2]]


def _doubling_bars(counts: Counter[int]) -> list[tuple[str, int]]:
    bins = [low for low in (0, *(1 << power for power in range(17))) if counts and min(counts) <= low <= max(counts)]
    return [(f"{low:,} to {2 * low - 1:,}" if low > 1 else str(low), counts[low]) for low in bins]


def render_diff(report: ReportFields, both: Sequence[Inputs], fetch: Fetch) -> str:
    """A few changes of each kind, with the record as A and as B have it. The object that changed is red."""
    changes = report.details["changes"]
    kinds = diff_text.listed_kinds(changes)
    examples = [change for kind in kinds for change in changes.examples[kind]]
    shots = [[(c.a, c.a_box) for c in examples], [(c.b, c.b_box) for c in examples]]
    taken = [
        _take([_Shot(place, _OFFENDER_SIDE, box) for place, box in own if place], inputs, fetch, _PICTURE_BUDGET // 2)
        for own, inputs in zip(shots, both, strict=True)
    ]

    def sides(change: Change) -> list[tuple[str, Location, str | None]]:
        each = (("Before", change.a, change.a_box, taken[0]), ("After", change.b, change.b_box, taken[1]))
        return [(title, at, own.get(_Shot(at, _OFFENDER_SIDE, box))) for title, at, box, own in each if at]

    return _filled(
        "diff.html",
        report=report,
        titles=[", ".join(inputs.paths) for inputs in both],
        verdict=diff_text.verdict(report),
        summary=diff_text.summary(changes),
        readings=diff_text.readings(report),
        sections=[
            (
                diff_text.headline(kind, changes),
                changes.topics[kind].total() - len(changes.examples[kind]),
                [(diff_text.describe(change), sides(change)) for change in changes.examples[kind]],
            )
            for kind in kinds
        ],
    )


def _filled(template: str, **values: object) -> str:
    import jinja2
    import markupsafe

    def tame(value: object) -> object:
        return _shortened(value, _LONGEST_TEXT) if type(value) is str else value

    def with_code(sentence: str) -> markupsafe.Markup:
        parts = _shortened(sentence, _LONGEST_SENTENCE).split("`")
        return markupsafe.Markup("").join(
            markupsafe.Markup("<code>%s</code>") % part if n % 2 else part for n, part in enumerate(parts)
        )

    loader = jinja2.PackageLoader("recordkit.reports", "")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, finalize=tame, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "with_code": with_code,
        "in_full": lambda text: markupsafe.escape(printable(text)),
        "number": "{:,}".format,
        "plural": plural,
    }
    helpers = {"describe_place": text.describe_place, "without_asides": text.without_asides}
    return environment.get_template(template).render(**helpers, **values)


def _shortened(text: str, limit: int) -> str:
    return printable(text if len(text) <= limit else text[: limit - 3] + "...")


def _shots_of(finding: Finding) -> tuple[_Shot, _Shot | None]:
    """The picture of a finding's record, and that of the record which it repeats."""
    twin = finding.other and _Shot(finding.other, _OFFENDER_SIDE)
    return _Shot(place_of(finding), _OFFENDER_SIDE, finding.box), twin


def _take(shots: Sequence[_Shot], inputs: Inputs, fetch: Fetch, budget: int = _PICTURE_BUDGET) -> dict[_Shot, str]:
    """Each picture's JPEG in base64. When space runs out, the earlier shots have it."""
    by_place: dict[Location, list[_Shot]] = defaultdict(list)
    for shot in shots:
        by_place[shot.place].append(shot)
    taken = {}
    for place, record in fetch(inputs, by_place):
        for shot in by_place[place]:
            marked = _with_only(record, shot.only_class)._replace(faults=(Defect("", "", shot.box),))
            if image := pictures.draw(marked, shot.side, dims_sound_boxes=True).image:
                taken[shot] = base64.b64encode(pictures.encode(image, "JPEG")).decode()
    kept = {}
    for shot in shots:
        if shot in taken and (budget := budget - len(taken[shot])) > 0:
            kept[shot] = taken[shot]
    return kept


def _with_only(record: ShownRecord, pair: ClassKey | None) -> ShownRecord:
    if pair is None or not record.sample.objects:
        return record
    objects = [thing for thing in record.sample.objects if (thing.label, thing.name) == pair]
    return record._replace(sample=replace(record.sample, objects=objects, defects=()))
