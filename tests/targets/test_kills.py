"""Each job that writes a dataset is killed, again and again, just before a step that changes its folder.

To try every step and not just some, set RECORDKIT_KILL_EVERYWHERE=1.
"""

import os

import pytest

import recordkit
from tests.support import packs
from tests.support.episodes import write_episodes
from tests.support.running import ROOT, SHAPES, TESTDATA, python, snapshot
from tests.support.sources import Coco, voc, yolo

EVERYWHERE = bool(os.environ.get("RECORDKIT_KILL_EVERYWHERE"))

# For each job, this fills FOLDER/runs/0, FOLDER/runs/1 and so on with what a kill leaves. The last run is whole.
KILL = """
    import itertools, os, shutil, signal, sys
    import filelock, recordkit
    from recordkit import convert, pack, repair
    from tests.support.episodes import write_episodes

    recordkit.storage.sync = lambda paths: None  # Only a power cut would show the difference.
    everywhere, jobs = eval(sys.argv[1])

    def die_after(steps):
        def count(event, arguments):
            nonlocal steps
            creates = event == "os.mkdir" or (event == "open" and arguments[2] & os.O_CREAT)
            if event in ("os.rename", "os.remove", "os.rmdir") or (everywhere and creates):
                if (steps := steps - 1) < 0:
                    os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(count)

    for folder, call, stride in jobs:
        eval(call, globals() | {"out": f"{folder}/whole"})  # So that no fork has to import anything.
        for number in itertools.count():
            out = f"{folder}/runs/{number}"
            if os.path.isdir(f"{folder}/old"):
                shutil.copytree(f"{folder}/old", out)
            if not os.fork():
                die_after(number * (1 if everywhere else stride))
                eval(call)
                os._exit(0)
            status = os.waitstatus_to_exitcode(os.wait()[1])
            assert status in (0, -signal.SIGKILL)
            if status == 0:
                break
"""


def coco(folder, size):
    return Coco(folder, sound=size).save()


def labelled(folder, size):
    return packs.write(folder, packs.plain([0, 1] * (size + 2)))


def tfds(folder, size):
    """A dataset that has a name already, since a new one would be called after the folder of each run."""
    recordkit.convert(coco(folder, size + 2), folder / "pets", to="tfds", jobs=1)
    return folder / "pets"


def episodes(folder, size):
    write_episodes(folder, 5 - size)
    return folder


def shards(folder, size):
    """The larger input has fewer shards, so that its copy must remove an old one."""
    if size > 2:
        return TESTDATA / "faulty"
    recordkit.coco2tfrecord(SHAPES, folder, shards=3, jobs=1)
    return folder


# The start of each call, how to make its input, and how many steps lie between two kills.
JOBS = {
    "tfrecord": ("convert({0!r}, out, shards=5 - {1}", lambda folder, size: coco(folder, size + 2), 1),
    "tfds": ("convert({0!r}, out, to='tfds', shards=5 - {1}", tfds, 2),
    "parquet": ("convert({0!r}, out, to='parquet', shards=5 - {1}", lambda folder, size: coco(folder, size + 2), 1),
    "parquet-file": ("convert({!r}, out + '/all.parquet', val_fraction=0.4", lambda f, size: coco(f, size + 2), 1),
    "episodes": ("convert({!r}, out, max_side=4", episodes, 1),
    "writer": ("write_episodes(out, 5 - {1}", lambda folder, size: folder, 1),
    "rec": ("convert({!r}, out, to='rec'", labelled, 2),
    "pack": ("pack({!r}, out + '/train.rec'", labelled, 1),
    "coco": ("convert({!r}, out, to='coco'", coco, 3),
    "voc": ("convert({!r}, out, to='voc'", coco, 3),
    "yolo": ("convert({!r}, out, to='yolo'", coco, 3),
    "folders": ("convert({!r}, out, to='folders'", labelled, 5),
    "pairs": ("convert({!r}, out, to='pairs'", labelled, 3),
    "repair-shards": ("repair({!r}, out", shards, 1),
    "repair-tfds": ("repair({!r}, out", episodes, 1),
    "repair-pack": ("repair({!r}, out", labelled, 2),
    "repair-coco": ("repair({!r}, out", coco, 3),
    "repair-voc": ("repair({!r}, out", voc, 3),
    "repair-yolo": ("repair({!r}, out", yolo, 3),
}
CASES = [(job, "over-earlier-output") for job in JOBS]
CASES += [
    (job, "into-a-new-folder")
    for job in (JOBS if EVERYWHERE else ("tfrecord", "tfds", "parquet", "writer", "pack", "voc"))
]


def run(call, out):
    jobs = {name: getattr(recordkit, name) for name in ("convert", "pack", "repair")}
    eval(call, jobs | {"write_episodes": write_episodes, "out": str(out)})


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """For each case, its folder, its call, and its inputs as they were. The earlier output has other content."""
    cases = {}
    for job, start in CASES:
        (call, make, _), folder = JOBS[job], tmp_path_factory.mktemp(job)
        old, new = (
            call.format(str(make(folder / "inputs" / str(size), size)), size) + ", overwrite=True, jobs=1)"
            for size in (2, 3)
        )
        if start == "over-earlier-output":
            run(old, folder / "old")
        cases[job, start] = folder, new, snapshot(folder / "inputs")
    jobs = [(str(folder), call, JOBS[job][2]) for (job, _), (folder, call, _) in cases.items()]
    python(KILL, (EVERYWHERE, jobs), cwd=ROOT)
    return cases


def is_clean(path):
    try:
        return recordkit.audit(path, jobs=1).ok
    except recordkit.RecordkitError:
        return False


def ways_in(out):
    """The paths by which a user may name the output or a split of it."""
    patterns = [
        "data.yaml",
        "train",
        "**/annotations.json",
        "*.rec",
        "*.bin",
        "*.parquet",
        "*-00000-of-*",
        "data",
        "data/*",
    ]
    return [out, *(path for pattern in patterns for path in out.glob(pattern) if ".recordkit" not in str(path))]


@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_a_kill_leaves_the_old_the_new_or_an_audit_that_fails(killed, case, monkeypatch):
    monkeypatch.setattr("recordkit.storage.sync", lambda paths: None)
    folder, call, inputs = killed[case]
    runs = list((folder / "runs").iterdir())
    old, new = snapshot(folder / "old"), snapshot(folder / "whole")
    assert len(runs) > 3 and old != new and is_clean(folder / "whole")
    assert not any("of-00003" in name for name in new)
    for out in runs:
        if snapshot(out) not in (old, new):
            assert (out / ".recordkit-staging/commit.json").exists()
            assert not list(filter(is_clean, ways_in(out)))
        run(call, out)
        assert snapshot(out) == new and not (out / ".recordkit-staging").exists()
    assert snapshot(folder / "inputs") == inputs
