"""`recordkit view`."""

from __future__ import annotations

import contextlib
import secrets
import threading
import webbrowser
from dataclasses import replace
from typing import Any

from recordkit import storage
from recordkit.commands import audit as auditing
from recordkit.commands.command import OPTIONAL_PATHS, with_options
from recordkit.engine.choosing.options import MARKS
from recordkit.options.option import Option, Settings, list_option
from recordkit.options.shared import JOBS, QUIET, RAY

MARKS_FILE: Option[Any] = replace(
    MARKS, default="recordkit-marks.json", help="The file that marks are saved in.", topic="viewing"
)
PORT = Option("port", int, 0, "The port on 127.0.0.1; by default a free one.", "N", minimum=0, topic="viewing")
BROWSER = Option(
    "browser", bool, True, "Open the page in a browser.", flags=("--browser/--no-browser",), topic="viewing"
)
_FROM_PYTHON = replace(BROWSER, default=False)  # A notebook displays the page itself.
ALLOW_HOST = list_option(
    "allow_host", "Also answer to this host name, which is that of a proxy.", "NAME", topic="viewing"
)
OPTIONS: list[Option[Any]] = [MARKS_FILE, PORT, BROWSER, ALLOW_HOST, *auditing.OPTIONS, JOBS, QUIET]


class Viewer:
    """A running viewer. `url` is its page, which a notebook displays, and `close()` or a `with` block ends it."""

    def __init__(self, paths: storage.Paths | None, settings: Settings) -> None:
        from recordkit.viewer import routes, server, session  # `recordkit --help` need not import a web server.

        audit = auditing.Audit(paths, settings)
        with contextlib.ExitStack() as cleanup:
            runner = session.WatchedRunner(settings[JOBS], settings[RAY], not settings[QUIET])
            cleanup.enter_context(runner)
            runner.start_workers()  # Before there is a thread or a socket for them to inherit.
            listener = cleanup.enter_context(server.listen(settings[PORT]))
            self._session = session.Session(audit.gather(runner), settings[MARKS_FILE], runner, audit)
            self._routes = routes.Routes(self._session, settings.words(auditing.OPTIONS_OF_READING))
            token = secrets.token_hex(16)
            self._server = server.server_for(server.App(self._routes, token, settings[ALLOW_HOST]))
            self._cleanup = cleanup.pop_all()
        self.url = f"http://{server.LOOPBACK}:{listener.getsockname()[1]}/{token}/"
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        self._session.start()

    @property
    def command(self) -> str | None:
        """The command that applies the marks, if there are any."""
        return self._routes.command() if self._session.book.marked else None

    def open_in_browser(self) -> None:
        threading.Thread(target=webbrowser.open, args=(self.url,), daemon=True).start()  # Some wait until it is closed.

    def close(self) -> None:
        """Every mark is saved already."""
        self._server.should_exit = self._server.force_exit = True
        self._session.runner.close()
        self._thread.join(1)
        self._cleanup.close()

    def __enter__(self) -> Viewer:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<recordkit viewer at {self.url}>"

    def _repr_html_(self) -> str:
        frame = f'<iframe src="{self.url}" title="recordkit" style="width:100%;height:720px;border:0"></iframe>'
        return f'<a href="{self.url}" target="_blank" rel="noreferrer">Open in a tab</a>{frame}'


@with_options([OPTIONAL_PATHS], [_FROM_PYTHON if option is BROWSER else option for option in OPTIONS])
def view(paths: storage.Paths | None, settings: Settings) -> Viewer:
    """Start a viewer in the background, and return it at once.

    A notebook displays it. Its `url` is the page, `command` applies the marks, and `close()` ends it.
    """
    viewer = Viewer(paths, settings)
    if settings[_FROM_PYTHON]:
        viewer.open_in_browser()
    return viewer
