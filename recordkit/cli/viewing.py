"""The command that serves a page until it is interrupted."""

import contextlib
import time
from typing import Any

from recordkit.cli.options import MAX_PIXELS, MAX_RECORD_MB, line_command
from recordkit.cli.output import print_lines
from recordkit.commands.command import OPTIONAL_PATHS
from recordkit.options.option import Settings
from recordkit.reports.text import Line
from recordkit.viewer.command import BROWSER, OPTIONS, Viewer


@line_command(OPTIONAL_PATHS, *OPTIONS, MAX_PIXELS, MAX_RECORD_MB)
def view(paths: list[str] | None, **options: Any) -> None:
    """Browse a dataset in a web browser, and mark what is wrong."""
    settings = Settings(OPTIONS, options)
    with Viewer(paths, settings) as viewer:
        with contextlib.suppress(KeyboardInterrupt):  # It is how this command ends.
            print_lines([Line(viewer.url), Line("Open this in a browser. Ctrl-C ends it; marks are saved at once.")])
            if settings[BROWSER]:
                viewer.open_in_browser()
            while True:
                time.sleep(3600)
        if command := viewer.command:
            print_lines([Line(), Line(f"Next: {command}")])
