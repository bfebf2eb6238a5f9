"""Real Lightning and Accelerate, on two ranks. Each is started once, and trains from every loader in turn."""

import contextlib
import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.numbered import numbered_pack, numbered_shards
from tests.support.running import ROOT

RECORDS = 202
STREAMS = ["stream", "stream without workers", "stream with persistent workers"]
BATCH_LOADERS = ["BatchLoader of a pack", "BatchLoader of shards"]
ENVIRONMENT = {
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "MASTER_ADDR": "127.0.0.1",
    "MASTER_PORT": "1",  # Unused, since the ranks meet in a file.
    "OMP_NUM_THREADS": "1",
    "HF_HUB_OFFLINE": "1",
}


def launch(folder, module, environments):
    """What each of the two ranks saved. A rank that hangs fails the test, and is ended with its children."""
    numbered_pack(folder / "pack", RECORDS)
    numbered_shards(folder / "shards", RECORDS)
    command, log = [sys.executable, "-m", f"tests.frameworks.{module}", folder], folder / "log"
    with log.open("w") as output:
        options = {"cwd": ROOT, "stdout": output, "stderr": output, "start_new_session": True}
        processes = [subprocess.Popen(command, env=os.environ | ENVIRONMENT | own, **options) for own in environments]
    try:
        statuses = [process.wait(timeout=400) for process in processes]
    except subprocess.TimeoutExpired:
        statuses = ["hangs"]
    finally:
        for process in processes:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert not any(statuses), log.read_text()[-6000:]
    return [json.loads((folder / f"rank{rank}.json").read_text()) for rank in (0, 1)]


@pytest.fixture(scope="module")
def lightning(tmp_path_factory):
    return launch(tmp_path_factory.mktemp("lightning"), "under_lightning", [{}])


@pytest.fixture(scope="module")
def accelerate(tmp_path_factory):
    ranks = [{"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"} for rank in "01"]
    return launch(tmp_path_factory.mktemp("accelerate"), "under_accelerate", ranks)


def epochs_of(ranks, name):
    return [first + second for first, second in zip(*(rank[name]["epochs"] for rank in ranks), strict=True)]


def warned(ranks, name, text):
    return [any(text in warning for warning in rank[name]["warnings"]) for rank in ranks]


def assert_sound(ranks, name, length=RECORDS):
    epochs = epochs_of(ranks, name)
    assert [(len(epoch), set(epoch)) for epoch in epochs] == [(length, set(range(RECORDS)))] * 3
    assert len(set(map(tuple, epochs))) == 3
    assert warned(ranks, name, "TFRecordStream") == warned(ranks, name, "set_epoch") == [False, False]


@pytest.mark.parametrize("name", ["pack", "shards", *STREAMS, *BATCH_LOADERS])
def test_lightning_gets_every_record_once_an_epoch_in_a_new_order(lightning, name):
    assert_sound(lightning, name)


def test_lightning_users_are_told_what_they_left_out(lightning):
    assert warned(lightning, "no set_epoch", "on_train_epoch_start") == [True, True]
    assert warned(lightning, "no batch_size", "Pass batch_size=16") == [True, True]


@pytest.mark.parametrize("name", [*STREAMS, "stream that is not prepared", *BATCH_LOADERS])
def test_accelerate_gets_every_record_once_an_epoch_in_a_new_order(accelerate, name):
    assert_sound(accelerate, name)


@pytest.mark.parametrize("name", ["pack", "shards", "stream that is not dispatched"])
def test_accelerate_gets_every_record_where_it_fills_the_last_batches_itself(accelerate, name):
    assert_sound(accelerate, name, length=7 * 2 * 16)


def test_accelerate_users_are_told_not_to_split_twice(accelerate):
    assert warned(accelerate, "stream of one rank", "Remove rank= and num_replicas=") == [True, True]
