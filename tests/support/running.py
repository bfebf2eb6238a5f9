"""Running the command, and the judges that live outside this environment."""

import hashlib
import os
import pickle
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TESTDATA = ROOT / "testdata"
SHAPES = TESTDATA / "shapes" / "instances_train.json"
COMMAND = [sys.executable, "-m", "recordkit"]


def cli(*arguments, status=0, **options):
    result = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)
    assert "Traceback" not in result.stderr and "internal error" not in result.stderr, result.stderr
    assert result.returncode == status, result.stdout + result.stderr
    return result


def python(code, *arguments, interpreter=sys.executable, **options):
    command = [interpreter, "-c", textwrap.dedent(code), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def mxnet(tmp_path, code, given=None):
    """Run `code` under real MXNet. It sees `mx`, `np` and `given`, and sets `result` to plain data."""
    interpreter = os.environ.get("RECORDKIT_MXNET_PYTHON", str(ROOT / ".venv/mxnet/bin/python"))
    if not any(Path(interpreter).parents[1].glob("lib/*/site-packages/mxnet")):
        unavailable("MXNet is not installed; it needs Python 3.11 or older")
    exchange = tmp_path / "exchange.pickle"
    exchange.write_bytes(pickle.dumps(given))
    before = (
        "import pickle, sys, mxnet as mx, numpy as np\ngiven = pickle.load(open(sys.argv[1], 'rb'))\nresult = None\n"
    )
    after = "\nopen(sys.argv[1], 'wb').write(pickle.dumps(result))"
    python(before + textwrap.dedent(code) + after, exchange, interpreter=interpreter)
    return pickle.loads(exchange.read_bytes())


def chromium(profile, *arguments):
    program = shutil.which("chromium") or unavailable("Chromium is not installed")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
        *("--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    command = [program, *flags, f"--user-data-dir={profile}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout


def snapshot(folder):
    """The content of every visible file."""
    files = (path for path in folder.rglob("*") if path.is_file())
    names = {path.relative_to(folder).as_posix(): path for path in files}
    return {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in names.items() if name[0] != "."}


def found(report, rule):
    return [finding for finding in report.findings if finding.rule == rule]
