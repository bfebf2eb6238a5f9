"""The page that `audit --html` writes."""

from __future__ import annotations

from recordkit import storage
from recordkit.commands import lookup
from recordkit.commands.profile import describe_features
from recordkit.core.report import ReportFields
from recordkit.reports import html
from recordkit.reports.page_tables import ProfiledSeries
from recordkit.rules.features.profiles import WholeProfiles
from recordkit.rules.statistics import Statistics
from recordkit.sources.inputs import Inputs


def write_page(
    path: str, report: ReportFields, inputs: Inputs, statistics: Statistics, profiles: WholeProfiles
) -> None:
    origins = [inputs.origin(file) for file in inputs.files if not file.defect]
    origins += [dataset.origin(split) for dataset in inputs.datasets for split in dataset.splits]
    names = {label: name for origin in origins for label, name in inputs.names_of(origin).items()}
    series = [
        ProfiledSeries(name, one.profile.everyone.total, describe_features(one.profile))
        for name, one in profiles.by_series.items()
    ]
    page = html.render(report, inputs.paths, statistics, series, names, lambda places: lookup.at_places(inputs, places))
    storage.make_folder(storage.parent(path))
    storage.write_bytes(path, page.encode(errors="replace"))
