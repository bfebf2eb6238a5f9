"""The pages that `audit --html` and `diff --html` write."""

from __future__ import annotations

import functools

from recordkit import storage
from recordkit.commands import lookup
from recordkit.core.report import ReportFields
from recordkit.reports import html
from recordkit.reports.feature_facts import describe_features
from recordkit.reports.split_table import side_by_side
from recordkit.rules.features.profiles import WholeProfile
from recordkit.rules.labels.shares import Shares
from recordkit.rules.rule import Observations
from recordkit.rules.statistics import Statistics
from recordkit.sources.inputs import Inputs


def write_page(path: str, report: ReportFields, inputs: Inputs, seen: Observations) -> None:
    statistics = seen[Statistics]
    splits = side_by_side(seen.each(Shares), inputs.names_of)
    origins = [inputs.origin(file) for file in inputs.readable_files]
    origins += [dataset.origin(split) for dataset in inputs.datasets for split in dataset.splits]
    names = {label: name for origin in origins for label, name in inputs.names_of(origin).items()}
    series = [
        html.ProfiledSeries(one.origin.series, one.profile.everyone.total, describe_features(one.profile))
        for one in seen.each(WholeProfile)
    ]
    fetch = functools.partial(lookup.at_places, inputs)
    _write(path, html.render(report, inputs.paths, statistics, series, names, splits, fetch))


def write_diff_page(path: str, report: ReportFields, *both: Inputs) -> None:
    fetchers = [functools.partial(lookup.at_places, inputs) for inputs in both]
    _write(path, html.render_diff(report, [", ".join(inputs.paths) for inputs in both], fetchers))


def _write(path: str, page: str) -> None:
    storage.make_folder(storage.parent(path))
    storage.write_bytes(path, page.encode(errors="replace"))
