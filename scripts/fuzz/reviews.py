"""Fuzz targets for marks, baselines, a project's settings, and the requests that the viewer answers."""

import contextlib
import functools
import time
from pathlib import Path

from starlette.requests import Request

import recordkit
from recordkit.cli.commands import COMMAND_MODULES, described
from recordkit.cli.project import read_tables, values_in
from recordkit.commands.audit import Audit
from recordkit.core.errors import UsageError
from recordkit.engine.marks.file import content_hash, read_marks, write_marks
from recordkit.engine.marks.finding import records_in
from recordkit.options.option import Option, Settings
from recordkit.viewer.routes import Routes
from recordkit.viewer.server import App, outcome
from recordkit.viewer.session import Session, WatchedRunner
from scripts.fuzz import jobs
from scripts.fuzz.mutations import in_json, in_text
from scripts.fuzz.scratch import empty_folder, file_with, picture
from scripts.fuzz.target import Target

_KINDS = ("yolo", "shards", "detection.rec", "faces.rec")


@functools.cache
def _data() -> dict[str, Path]:
    """Two small images in each of several formats."""
    root = empty_folder("reviewed")
    for number, name in enumerate(("cat", "dog")):
        image, boxes = picture(angle=90 * number), b"0 0.5 0.5 0.5 0.5\n1 0.4 0.4 0.5 0.5\n"
        files = {f"yolo/images/{name}.jpg": image, f"yolo/labels/{name}.txt": boxes, f"faces/{name}/1.jpg": image}
        for path, content in {**files, "yolo/classes.txt": b"cat\ndog\n"}.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(content)
    for kind in _KINDS[1:]:
        source = root / ("faces" if "faces" in kind else "yolo")
        recordkit.convert(source, root / kind, shuffle=False, jobs=1, quiet=True)
    return {kind: root / kind for kind in _KINDS}


@functools.cache
def _viewer(kind: str) -> tuple[Routes, App, Path]:
    """One whose audit is done. It has no socket."""
    audit, runner = Audit(_data()[kind], Settings()), WatchedRunner(1, None, False)
    marks = empty_folder(f"marks of {kind}") / "marks.json"
    session = Session(audit.gather(runner), str(marks), runner, audit)
    session.start()
    while session.stage in ("indexing", "auditing"):
        time.sleep(0.01)
    routes = Routes(session, [])
    return routes, App(routes, "token", ["proxy"]), marks


def requests(data: bytes) -> None:
    """A line each for the route with its query, the host and the origin's host. Every answer can be sent."""
    target, host, origin, *_ = [*data.split(b"\n"), b"", b""]
    name, _, query = target.partition(b"?")
    headers = [(b"host", host), (b"origin", b"http://" + origin)]
    request = Request({"type": "http", "path": name.decode("latin-1"), "query_string": query, "headers": headers})
    for routes, app, _ in map(_viewer, _KINDS):
        if not app.refusal(request) and not name.removeprefix(b"/").startswith(b"token"):
            raise AssertionError("a request without the token was let in")
        if (route := request.scope["path"].rpartition("/")[2]) in Routes.TO_GET:
            outcome(routes.get, route, dict(request.query_params))


def changes(data: bytes) -> None:
    """Whatever the viewer has marked can be applied."""
    for kind in _KINDS:
        routes, _, path = _viewer(kind)
        answer = outcome(routes.mark, data)
        if answer.status_code == 200:
            with jobs.refusals_allowed():
                recordkit.convert(_data()[kind], empty_folder("output"), marks=path, max_loss=100, jobs=1, quiet=True)
            routes.mark(bytes(answer.body))  # The answer is the request that undoes it.
        if path.exists() and read_marks(str(path)):
            raise AssertionError("a change was not undone")


@functools.cache
def _first_hash(kind: str) -> bytes:
    part = _viewer(kind)[0]._session.table.locate(0)[0]
    return content_hash(next(records_in(part))).encode()


def marks(data: bytes) -> None:
    """What is read can be written, and then gives the same marks. They are applied, or refused."""
    kind = next((kind for kind in _KINDS if kind.encode() in data), _KINDS[0])
    with contextlib.suppress(UsageError):
        read = read_marks(path := str(file_with("marks.json", data.replace(b"HASH", _first_hash(kind)))))
        write_marks(path, read)
        if read_marks(path) != read:
            raise AssertionError("the marks changed on their way through a file")
        jobs.convert(_data()[kind], marks=path, to="rec" if kind.endswith(".rec") else None)
        with jobs.refusals_allowed():
            recordkit.repair(_data()[kind], empty_folder("output"), marks=path, jobs=1, quiet=True)


def baseline(data: bytes) -> None:
    jobs.audit(_data()["faces.rec"], baseline=file_with("baseline.json", data), fast=True)


def project_settings(data: bytes) -> None:
    path = str(file_with("pyproject.toml" if b"tool" in data else "recordkit.toml", data))
    with contextlib.suppress(UsageError):
        for name, table in (read_tables(path, COMMAND_MODULES) or {}).items():
            values_in(path, name, table, [entry for entry in described(name).entries if isinstance(entry, Option)], ())


def targets() -> list[Target]:
    filters = b"unit=objects&split=train&class=cat&name=a&rule=any&mark=none&box=8-15&count=2&sort=-box&seed=1"
    asked = b"row=1&object=0&start=0&length=2&side=64&masks=1&camera=&step=0&text=cat.jpg:1"
    queries = [b"/token/%b?%b&%b" % (name.encode(), asked, some) for name in Routes.TO_GET for some in (filters, b"")]
    change = b'{"items": [[0, 1], [1, 0]], "action": "change class", "class": "dog"}'
    mark = b'{"address": "%b", "hash": "HASH", "action": "change class", "class": "dog", "class_id": 1}'
    addresses = (
        b"yolo/images/cat.jpg:0",
        b"shards/train-00000-of-00001.tfrecord#0:0",
        b"detection.rec#0:0",
        b"faces.rec#0",
    )
    report = b'{"command": "audit", "findings": [{"rule": "no-boxes", "fingerprint": "0a"}], "baseline": %b}'
    settings = [
        b'[tool.recordkit.audit]\nignore = ["boxes"]\nnum-classes = 3\nhtml = "a.html"\nspec = "a"\n',
        b'[convert]\nrename = ["a=b"]\nval-fraction = 0.1\nboxes = "xywh"\nexclude = ["~/a"]\nname = "a"\n',
        b'[show]\nrandom = 3\noutput = "a.png"\nlabel-map = "a"\n[view]\nport = 1\nbrowser = false\n',
    ]
    return [
        Target(requests, [query + b"\nlocalhost:1\nlocalhost:1" for query in queries], in_text),
        Target(changes, [change, b'{"items": [[0, null]], "action": "leave out"}', b'{"undo": 0}'], in_json),
        Target(marks, [b'{"version": 1, "marks": [%b]}' % (mark % address) for address in addresses], in_json),
        Target(baseline, [report % b'{"fingerprints": {"no-boxes": ["0b"]}}'], in_json),
        Target(project_settings, settings, in_text),
    ]
