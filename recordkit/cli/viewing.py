"""The command that serves a page until it is interrupted."""

import contextlib
import time
from typing import Any

from recordkit.cli.options import MAX_PIXELS, MAX_RECORD_MB, with_parameters
from recordkit.cli.output import interruptible, print_lines, raise_limits
from recordkit.options.option import Settings
from recordkit.reports.text import Line
from recordkit.viewer.command import BROWSER, OPTIONS, VIEWED, Viewer


def view(paths: list[str] | None, **options: Any) -> None:
    """Browse a dataset in a web browser, and mark what is wrong."""
    raise_limits(options["max_pixels"], options["max_record_mb"])
    settings = Settings(OPTIONS, options)
    with interruptible(), Viewer(paths or None, settings) as viewer:
        with contextlib.suppress(KeyboardInterrupt):  # It is how this command ends.
            print_lines([Line(viewer.url), Line("Open this in a browser. Ctrl-C ends it; marks are saved at once.")])
            if settings[BROWSER]:
                viewer.open_in_browser()
            while True:
                time.sleep(3600)
        if command := viewer.command:
            print_lines([Line(), Line(f"Next: {command}")])


with_parameters(view, [VIEWED, *OPTIONS, MAX_PIXELS, MAX_RECORD_MB])
