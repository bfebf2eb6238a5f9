"""Talking to a viewer: as the page does, or through the page in Chromium."""

import contextlib
import http.client
import json
import shutil
import subprocess
import time
from urllib.parse import urlencode, urlsplit

from tests.support.running import COMMAND, unavailable


def request(url, path="", method="GET", body=None, **headers):
    """The status, the body and the headers. The path is sent as it is, after that of the URL."""
    parts = urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(parts.netloc, timeout=60)) as connection:
        connection.request(method, parts.path + path, body, headers)
        response = connection.getresponse()
        return response.status, response.read(), response.headers


def get(url, route, **parameters):
    status, body, _ = request(url, f"{route}?{urlencode(parameters)}")
    assert status == 200, body
    return body if route == "picture" else json.loads(body)


def ids(url, **query):
    return [tuple(one) for one in get(url, "ids", length=20000, **query)]


def mark(url, items, action="leave out", new_class="", status=200):
    answer = request(url, "marks", "POST", json.dumps({"items": items, "action": action, "class": new_class}))
    assert answer[0] == status, answer[1]
    return answer[1].decode()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def finished(url):
    """The state, once the index and the audit are done."""
    deadline = time.monotonic() + 120
    while (state := get(url, "state"))["stage"] in ("indexing", "auditing") and time.monotonic() < deadline:
        time.sleep(0.03)
    assert state["stage"] == "done", state
    return state


@contextlib.contextmanager
def served(*arguments, **options):
    """The command's process, and the URL that it printed."""
    command = [*COMMAND, "view", *map(str, arguments), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:"), process.stderr.read()
            yield process, url
        finally:
            process.kill()


@contextlib.contextmanager
def chromium():
    """Debian's own, which can look up no name."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or unavailable("Chromium is not installed; `apt-get install chromium` does it")
    flags = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags, ignore_default_args=["--hide-scrollbars"])
