"""`recordkit diff`."""

from __future__ import annotations

import dataclasses

from recordkit import storage
from recordkit.commands.command import Argument, command, read_options, require_apart, require_free, runner_for
from recordkit.engine.comparing import compare
from recordkit.engine.comparing.sides import Side
from recordkit.options.option import Settings, path_option
from recordkit.options.shared import COLUMNS, IMAGE_SET, IMAGES, OVERWRITE, RAY, READ_AS
from recordkit.parallel import Runner
from recordkit.reports.report import Report
from recordkit.sources.gathering import gather
from recordkit.sources.inputs import Inputs
from recordkit.sources.tables.sources import files_with

PAGE = path_option("html", "Also write a page that draws the changes, before and after.", topic="reporting")
ONE_SPLIT = dataclasses.replace(IMAGE_SET, help="Compare only this split or image list.")


@command(
    [
        Argument("a", "A", "The data as it was: a file, a folder, a quoted glob, NAME@16, or a URL."),
        Argument("b", "B", "The data as it is now, in any format."),
    ],
    [IMAGES, COLUMNS, ONE_SPLIT, READ_AS, PAGE, OVERWRITE, RAY],
)
def diff(a: storage.Paths, b: storage.Paths, settings: Settings) -> Report:
    """Say what differs between two datasets, in any formats and any order.

    `ok` means that nothing does. `details["summary"]` counts the records that were added, removed, changed and the
    same, and `details["changes"]` is a sequence of dicts. `findings` names what is too damaged to be compared, and
    `not_checked` says what only one side can state.
    """
    page, report = settings[PAGE], Report("diff")
    require_free(page, settings)
    with runner_for(settings) as runner:
        both = [_gather(paths, settings, runner) for paths in (a, b)]
        for inputs in both:
            require_apart(PAGE, settings, inputs)
        old, new = (Side(title, own, settings[ONE_SPLIT], runner) for title, own in zip("AB", both, strict=True))
        compare(old, new, runner, report)
    report.details["read_as"], passed_over = [], []
    for side in (old, new):
        side.inputs.require_unchanged()
        own = Report("diff", notes=side.inputs.notes)
        side.inputs.report_passed_over(own)
        report.notes += [note for note in own.notes if note not in report.notes]
        report.notes += side.inputs.image_advice
        passed_over += own.details["passed_over"]
        readings = side.inputs.reading(side.index.records_by_file())
        report.details["read_as"] += [reading | {"side": side.title} for reading in readings]
    report.details["passed_over"] = passed_over
    if page:
        from recordkit.commands.page import write_diff_page  # Drawing is slow to import.

        write_diff_page(page, report, *both)
    return report


def _gather(paths: storage.Paths, settings: Settings, runner: Runner) -> Inputs:
    """--images is for a side that finds none of its images by itself, since the other may have its own.

    Likewise, --columns is for a side that it fits.
    """
    names = settings[COLUMNS]
    fits = names and any(files_with(names, path) for path in storage.as_list(paths))
    options = dataclasses.replace(
        read_options(settings, with_shapes=True), images=None, columns=names if fits else None
    )
    inputs = gather(paths, runner, options)
    samples = (sample for dataset in inputs.datasets for sample in dataset.samples())
    if settings[IMAGES] and not inputs.files and not any(sample.image_file or sample.image for sample in samples):
        return gather(paths, runner, dataclasses.replace(options, images=settings[IMAGES]))
    return inputs
