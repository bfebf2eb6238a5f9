"""`recordkit show`."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, NamedTuple

from recordkit import storage
from recordkit.commands import selection
from recordkit.commands.audit import OPTIONS_OF_READING, OPTIONS_OF_RULES, SELECT, Audit
from recordkit.commands.command import PATHS, read_options, require_free, runner_for, with_options
from recordkit.commands.selection import RULE, SHEET_RECORDS
from recordkit.core.errors import RecordkitError, UsageError
from recordkit.options.option import Settings, path_option
from recordkit.options.shared import JOBS, NEAR_DUPLICATES, OVERWRITE, QUIET
from recordkit.parallel import Runner
from recordkit.reports.shown import ShownRecord
from recordkit.sources.gathering import gather

if TYPE_CHECKING:
    from PIL import Image

    from recordkit.reports.sheet import Sheet


def _sheet_path(given: storage.PathLike) -> str:
    path = storage.as_path(given)
    if storage.suffix(path) not in (".png", ".jpg", ".jpeg"):
        raise UsageError(f"the sheet must be named .png or .jpg, not {path}")
    return path


SHEET = path_option(
    "output", "Draw a contact sheet into this file.", "SHEET.png", flags=("--output", "-o"), parse=_sheet_path
)
OPTIONS = (*selection.OPTIONS, SHEET, *OPTIONS_OF_READING, OVERWRITE, *OPTIONS_OF_RULES, JOBS, QUIET)


class Shown(NamedTuple):
    records: list[ShownRecord]
    notes: list[str]
    sheet: Sheet | None


@with_options([PATHS], OPTIONS)
def show(paths: storage.Paths, settings: Settings) -> Image.Image:
    """Draw records with their boxes, masks and classes, as one Pillow image that a notebook displays.

    Without a choice, these are the first 24. Faulty boxes are red. What cannot be drawn gives a warning.
    """
    _, notes, sheet = look_up(paths, settings, is_drawn=True)
    assert sheet is not None
    for note in [*sheet.omissions(), *notes]:
        warnings.warn(note, stacklevel=3)
    return sheet.image


def look_up(paths: storage.Paths, settings: Settings, is_drawn: bool) -> Shown:
    """The chosen records. If they are drawn, the sheet is also saved where the settings name a file."""
    output = settings[SHEET]
    selection.require_agreement(settings)
    if not settings[RULE] and (unused := [option.flag for option in OPTIONS_OF_RULES if settings.is_changed(option)]):
        raise UsageError(f"{unused[0]} is for the audit that --rule runs; name a rule, or a family such as labels")
    require_free(output, settings)
    if rules := settings[RULE]:
        needs_likeness = settings[NEAR_DUPLICATES] or rules == {"near-duplicate"}
        audit = Audit(paths, settings.with_value(SELECT, rules).with_value(NEAR_DUPLICATES, needs_likeness))
        with runner_for(settings) as runner:
            report, _ = audit.run(inputs := audit.gather(runner), runner)
    else:
        report, inputs = None, gather(paths, Runner(jobs=1), read_options(settings, with_shapes=True))
    records, notes = selection.select(inputs, settings, report, SHEET_RECORDS if is_drawn else 1)
    if not records:
        causes = [f"{place.file}: {defect.message}" for place, defect in inputs.defects]
        raise RecordkitError(causes[0] if causes else "there is no record to show")
    if not is_drawn:
        return Shown(records, notes, None)
    from recordkit.reports import pictures  # Drawing is slow to import.
    from recordkit.reports.sheet import contact_sheet

    sheet = contact_sheet(records, inputs.read_paths)
    if output:
        storage.make_folder(storage.parent(output))
        storage.write_bytes(output, pictures.encode(sheet.image, "PNG" if storage.suffix(output) == ".png" else "JPEG"))
    return Shown(records, notes, sheet)
