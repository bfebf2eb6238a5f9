"""The manual's recipe for CI, in a real repository."""

import json
import os
import shlex
import shutil
import subprocess

from tests.support.running import COMMAND, ROOT, TESTDATA
from tests.support.sources import put
from tests.test_docs import blocks


def test_the_recipe_passes_known_faults_and_fails_a_new_one(tmp_path):
    page, repository = ROOT / "docs/gating.md", tmp_path / "repository"
    accept, gate = blocks(page, "bash")
    put(tmp_path / "bin/recordkit", f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n').chmod(0o755)
    path = f"{tmp_path / 'bin'}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "BASE": "HEAD", "TMPDIR": str(tmp_path)}

    def run(script):
        done = subprocess.run(["sh", "-c", script], cwd=repository, env=environment, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    shutil.copytree(TESTDATA / "shapes", repository / "data")
    put(repository / "recordkit.toml", blocks(page, "toml")[0])
    assert run(accept)[0] == 1
    assert run("git init -q . && git add . && git -c user.name=a -c user.email=a@example.org commit -qm data")[0] == 0
    status, printed = run(gate)
    assert status == 0 and "No differences" in printed and "baseline.json accepts 1 finding." in printed

    file = repository / "data/instances_train.json"
    document = json.loads(file.read_text())
    document["annotations"] = [entry for entry in document["annotations"] if entry["image_id"] != 1]
    file.write_text(json.dumps(document))
    status, printed = run(gate)
    assert status == 1 and "1 changed" in printed and "error: no-boxes (1)" in printed and "1 new error" in printed
    assert "data:image/jpeg" in (repository / "changes.html").read_text()
