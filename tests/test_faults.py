"""Full disks, signals and rivals. Kills at each step are in targets/test_kills.py."""

import itertools
import os
import resource
import shutil
import signal
import subprocess
import time

import psutil
import pytest
from filelock import FileLock

from recordkit import RecordkitError, audit, coco2tfrecord, export, pack, repair
from tests.support.images import jpeg
from tests.support.running import COMMAND, SHAPES, TESTDATA, cli, snapshot
from tests.support.shards import detection, write
from tests.support.sources import Coco


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    """The arguments of a conversion that takes some seconds."""
    folder = tmp_path_factory.mktemp("slow")
    coco = Coco(folder, sound=0).add("big.jpg", jpeg(size=(1600, 1200)), (1600, 1200))
    for _ in range(120):
        coco.add("big.jpg", False, (1600, 1200))
    return ["coco2tfrecord", coco.save(), "--max-side", "100", "--shards", "30", "--jobs", "2"]


@pytest.fixture(scope="module")
def finished(slow, tmp_path_factory):
    out = tmp_path_factory.mktemp("finished")
    cli(*slow, "-o", out)
    return snapshot(out)


def start_and_wait_for_a_shard(arguments, out):
    process = subprocess.Popen(
        [*COMMAND, *arguments, "-o", out],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    while not list(out.glob(".recordkit-staging/*.done")):
        assert process.poll() is None
        time.sleep(0.005)
    return process, psutil.Process(process.pid).children()


@pytest.mark.parametrize(
    ("strike", "status", "words"),
    [
        (lambda process, workers: os.killpg(process.pid, signal.SIGINT), 130, "interrupted"),
        (lambda process, workers: process.terminate(), 143, "terminated"),
        (lambda process, workers: workers[0].kill(), 2, "worker process was killed"),
        (lambda process, workers: process.kill(), -9, ""),
    ],
    ids=["ctrl-c", "terminate", "worker", "kill"],
)
def test_a_stopped_run_leaves_no_process_and_resumes(slow, finished, out, strike, status, words):
    process, workers = start_and_wait_for_a_shard(slow, out)
    strike(process, workers)
    _, stderr = process.communicate(timeout=30)
    assert (process.returncode, len(stderr.splitlines())) == (status, bool(words)) and words in stderr
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, timeout=2)[1])
    assert "did not finish" in cli("audit", out, status=2).stderr
    assert "Resumed" in cli(*slow, "-o", out, "--resume").stdout
    assert snapshot(out) == finished


@pytest.mark.parametrize("change", ["nothing", "image", "annotation", "option"])
def test_resume_keeps_only_what_is_unchanged(tmp_path, out, monkeypatch, change):
    coco = Coco(tmp_path, sound=3)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("recordkit.engine.staging.Staging.publish", lambda *arguments: signal.raise_signal(signal.SIGINT))
        coco2tfrecord(coco.save(), out)
    if change == "image":
        shutil.copy(tmp_path / "images/sound0.jpg", tmp_path / "images/sound1.jpg")
    coco.annotations[0]["bbox"] = [1, 1, 5, 5] if change == "annotation" else coco.annotations[0]["bbox"]
    options = {"max_side": 32} if change == "option" else {}
    assert bool(coco2tfrecord(coco.save(), out, resume=True, **options).notes) == (change == "nothing")
    coco2tfrecord(coco.save(), tmp_path / "fresh", **options)
    assert snapshot(out) == snapshot(tmp_path / "fresh")
    assert coco2tfrecord(coco.save(), out, resume=True, **options).ok
    with pytest.raises(RecordkitError, match="--overwrite"):
        coco2tfrecord(coco.save(), out, resume=True, max_side=16)


@pytest.mark.parametrize("jobs", ["1", "2"])
@pytest.mark.parametrize("job", ["coco2tfrecord", "repair", "pack", "export"])
def test_a_full_disk_leaves_the_earlier_output(out, job, jobs):
    source = {"coco2tfrecord": SHAPES, "pack": TESTDATA / "mxnet/faces"}.get(job, TESTDATA / "faulty")
    target = out / "train.rec" if job == "pack" else out
    {"coco2tfrecord": coco2tfrecord, "repair": repair, "pack": pack, "export": export}[job](source, target)
    before = snapshot(out)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    result = cli(job, source, "-o", target, "--overwrite", "--jobs", jobs, status=2, preexec_fn=limit_file_size)
    assert "File too large" in result.stderr and str(out) in result.stderr
    assert snapshot(out) == before and not (out / ".recordkit-staging").exists()


def test_a_second_writer_is_turned_away(out):
    with FileLock(out / ".recordkit-staging" / "lock"):
        assert "another recordkit" in cli("coco2tfrecord", SHAPES, "-o", out, status=2).stderr


def test_writers_that_start_together_lose_no_series(out):
    commands = [[*COMMAND, "coco2tfrecord", SHAPES, "-o", out, "--name", name] for name in "abcd"]
    statuses = [
        process.wait() for process in [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    ]
    report = audit(out)
    assert set(statuses) <= {0, 2} and (report.ok, report.records) == (True, 23 * statuses.count(0))
    assert (out / "recordkit.json").read_text().count('"shards"') == statuses.count(0)


def test_a_closed_or_full_output(tmp_path):
    path = write(tmp_path / "a", itertools.repeat(detection(boxes=[]), 2000))
    process = subprocess.Popen([*COMMAND, "audit", path, "--all"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 1)
    with open("/dev/full", "w") as full:
        result = subprocess.run([*COMMAND, "audit", path], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 2 and "No space left" in result.stderr
