"""Jobs that write loose files are killed before each step that changes a folder."""

import pytest

import recordkit
from tests.support import packs
from tests.support.running import python, snapshot
from tests.support.sources import Coco, voc, yolo

# Dies, as under SIGKILL, just before every third call that changes a folder.
KILL = """
    import itertools, os, shutil, sys
    import filelock
    from recordkit import convert, repair

    def run(step):
        def counted(function):
            def call(*arguments, **options):
                nonlocal step
                if (step := step - 1) < 0:
                    os._exit(9)
                return function(*arguments, **options)
            return call
        os.replace, os.unlink, os.rmdir = map(counted, (os.replace, os.unlink, os.rmdir))
        eval(call)

    for folder, call in zip(sys.argv[1::2], sys.argv[2::2]):
        for number in itertools.count():
            out = shutil.copytree(f"{folder}/old", f"{folder}/runs/{number}")
            if not os.fork():
                run(3 * number)
                os._exit(0)
            status = os.waitstatus_to_exitcode(os.wait()[1])
            assert status in (0, 9)
            if status == 0:
                break
"""


def coco(folder, size):
    return Coco(folder, sound=size).save()


def pack(folder, size):
    return packs.write(folder, packs.plain([0, 1] * size))


JOBS = {
    "coco": ("convert({!r}, out, to='coco'", coco),
    "voc": ("convert({!r}, out, to='voc'", coco),
    "yolo": ("convert({!r}, out, to='yolo'", coco),
    "folders": ("convert({!r}, out, to='folders'", pack),
    "pairs": ("convert({!r}, out, to='pairs'", lambda folder, size: pack(folder, size + 2)),
    "repair-coco": ("repair({!r}, out", coco),
    "repair-voc": ("repair({!r}, out", voc),
    "repair-yolo": ("repair({!r}, out", yolo),
}


def run(call, out):
    eval(call, {"out": out, "convert": recordkit.convert, "repair": recordkit.repair})


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """For each job, its folder and its call. The earlier output has fewer images than the new one."""
    jobs = {}
    for name, (start, make) in JOBS.items():
        folder = tmp_path_factory.mktemp(name)
        old, new = (start.format(str(make(folder / str(size), size))) + ", overwrite=True, jobs=1)" for size in (2, 3))
        run(old, folder / "old")
        jobs[name] = folder, new
    python(KILL, *(argument for job in jobs.values() for argument in job))
    return jobs


def is_clean(path):
    try:
        return recordkit.audit(path, jobs=1).ok
    except recordkit.RecordkitError:
        return False


@pytest.mark.parametrize("job", JOBS)
def test_a_kill_leaves_the_old_the_new_or_an_audit_that_fails(killed, job):
    folder, call = killed[job]
    runs = sorted((folder / "runs").iterdir(), key=lambda path: int(path.name))
    old, new = snapshot(folder / "old"), snapshot(runs[-1])
    assert len(runs) > 3 and old != new
    for out in runs:
        for path in [out, *out.glob("data.yaml"), *out.glob("**/annotations.json")]:
            assert snapshot(out) in (old, new) or not is_clean(path), path
        run(call, out)
        assert snapshot(out) == new
