"""The same jobs on S3 and on Ray."""

import itertools
import json
import os
import socket
import subprocess
import time
import uuid

import boto3
import psutil
import pytest

from recordkit import BatchLoader, MXRecordDataset, RecordkitError, audit, coco2tfrecord, export, pack, repair
from recordkit.parallel import Runner
from recordkit.storage.writing import part_size
from recordkit.tfrecord import RecordWriter
from scripts.ray_cluster import two_nodes
from tests.support import packs
from tests.support.images import jpeg
from tests.support.running import COMMAND, SHAPES, TESTDATA, cli, python, snapshot
from tests.support.servers import S3Server
from tests.support.sources import Coco, put, voc, yolo


@pytest.fixture(scope="module")
def server():
    server = S3Server()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", server.url)
        patch.setenv("AWS_MAX_ATTEMPTS", "1")
        yield server
    server.stop()


class Bucket:
    def __init__(self, server):
        self.name = f"b{uuid.uuid4().hex}"
        self.url = f"s3://{self.name}"
        self.client = boto3.client("s3", endpoint_url=server.url)
        self.client.create_bucket(Bucket=self.name)

    def upload(self, folder, prefix):
        for path in filter(os.path.isfile, folder.rglob("*")):
            self.client.put_object(Bucket=self.name, Key=f"{prefix}/{path.relative_to(folder)}", Body=path.read_bytes())
        return f"{self.url}/{prefix}"

    def keys(self, prefix):
        return [
            entry["Key"]
            for entry in self.client.list_objects_v2(Bucket=self.name, Prefix=f"{prefix}/").get("Contents", [])
        ]

    def snapshot(self, prefix, scratch):
        for key in self.keys(prefix):
            (scratch / key).parent.mkdir(parents=True, exist_ok=True)
            (scratch / key).write_bytes(self.client.get_object(Bucket=self.name, Key=key)["Body"].read())
        assert not (scratch / prefix / ".recordkit-staging").exists()
        return snapshot(scratch / prefix)


@pytest.fixture
def bucket(server):
    yield Bucket(server)
    server.fault = lambda environ: None


@pytest.fixture(scope="module")
def cluster(server):
    with two_nodes() as cluster:
        yield cluster


def report(*arguments, status=0, places=()):
    text = cli(*arguments, "--format", "json", status=status).stdout
    for number, place in enumerate(places):
        text = text.replace(str(place), f"place {number}")
    return json.loads(text) | {"next_command": None}


def test_parquet_goes_into_a_bucket_and_back_on_a_cluster(cluster, bucket, tmp_path):
    source, options = bucket.upload(TESTDATA / "shapes", "in"), ("--to", "parquet", "--shards", 2)
    cli("convert", TESTDATA / "shapes", "-o", tmp_path / "local", *options)
    cli("convert", source, "-o", f"{bucket.url}/hub", *options, "--ray", cluster.address)
    assert bucket.snapshot("hub", tmp_path) == snapshot(tmp_path / "local")
    assert report("audit", f"{bucket.url}/hub", "--ray", cluster.address)["records"] == 23


def test_shards_and_reports_are_the_same_everywhere(cluster, bucket, tmp_path):
    local, remote = TESTDATA, f"{bucket.url}/in"
    for name in ("shapes", "faulty"):
        bucket.upload(TESTDATA / name, f"in/{name}")
    results = []
    for number, (root, flags) in enumerate(
        itertools.product((local, remote), (["--jobs", "1"], ["--jobs", "2"], ["--ray", cluster.address]))
    ):
        out = tmp_path / f"out{number}" if root == local else f"{bucket.url}/out{number}"
        reports = [
            report(
                "coco2tfrecord",
                f"{root}/shapes/{SHAPES.name}",
                "-o",
                f"{out}/shards",
                "--shards",
                "3",
                *flags,
                places=(root, out),
            ),
            report("audit", f"{root}/faulty", *flags, status=1, places=(root,)),
            report("repair", f"{root}/faulty", "-o", f"{out}/mended", *flags, places=(root, out)),
        ]
        results.append((reports, snapshot(out) if root == local else bucket.snapshot(f"out{number}", tmp_path)))
    assert len(results[0][1]) == 9 and all(result == results[0] for result in results)


def test_the_other_jobs_work_on_s3(bucket, tmp_path):
    faces = bucket.upload(TESTDATA / "mxnet/faces", "faces")
    for source, root in ((TESTDATA / "mxnet/faces", tmp_path / "local"), (faces, f"{bucket.url}/remote")):
        export(source, f"{root}/folders", jobs=1)
        pack(f"{root}/folders", f"{root}/pack/train.rec", layout="insightface", jobs=2)
        repair(f"{root}/pack", f"{root}/mended", jobs=1)
        audit(f"{root}/mended/*.rec", html=f"{root}/page/a.html", jobs=1)
    cli("index", f"{bucket.url}/remote/mended", "--overwrite")
    assert "insightface" in cli("info", faces).stdout and "JPEG 112x112" in cli("show", faces).stdout
    assert bucket.snapshot("remote", tmp_path) | {"page/a.html": ""} == snapshot(tmp_path / "local") | {
        "page/a.html": ""
    }
    for kind, folder in (("voc", voc(tmp_path / "voc")), ("yolo", yolo(tmp_path / "yolo"))):
        assert (
            report(f"{kind}2tfrecord", bucket.upload(folder, kind), "-o", f"{bucket.url}/{kind}-shards")["written"] == 6
        )


def test_a_listing_of_several_pages(bucket, tmp_path):
    for number in range(1050):
        bucket.client.put_object(Bucket=bucket.name, Key=f"shards/a{number}.txt", Body=b"")
    assert audit(bucket.upload(TESTDATA / "faulty", "shards"), jobs=1).records == 24


def test_a_data_loader_trains_from_s3_by_range_requests(server, bucket):
    code = """
        import sys, torch
        from recordkit import MXRecordDataset, TFRecordDataset, TFRecordStream, collate_detection
        faces = MXRecordDataset(sys.argv[1], lambda image: torch.tensor(image.mean((0, 1)) / 128 - 1).float())
        faces[0]
        model, losses = torch.nn.Linear(3, faces.num_classes), []
        optimizer = torch.optim.SGD(model.parameters(), 1.0)
        for epoch in range(3):
            for colors, labels in torch.utils.data.DataLoader(faces, 20, num_workers=2):
                losses.append(torch.nn.functional.cross_entropy(model(colors), labels))
                optimizer.zero_grad(), losses[-1].backward(), optimizer.step()
        print(bool(losses[-1] < losses[0]))
        for dataset in (TFRecordDataset(sys.argv[2]), TFRecordStream(sys.argv[2], shuffle=True)):
            loader = torch.utils.data.DataLoader(dataset, 4, num_workers=2, collate_fn=collate_detection)
            print(len({target["image_id"] for _, targets in loader for target in targets}))
    """
    coco2tfrecord(SHAPES, f"{bucket.url}/shards", shards=2, jobs=1)
    faces = bucket.upload(TESTDATA / "mxnet/faces", "faces")
    server.requests.clear()
    assert python(code, faces, f"{bucket.url}/shards").split() == ["True", "23", "23"]
    assert all(
        wanted for method, path, wanted in server.requests if method == "GET" and path.endswith((".rec", ".tfrecord"))
    )


def test_an_epoch_in_blocks_takes_a_request_for_some_megabytes(server, bucket, tmp_path):
    packs.write(tmp_path / "pack", [(key, key, jpeg(key % 7, (128, 128))) for key in range(2000)])
    dataset = MXRecordDataset(bucket.upload(tmp_path / "pack", "pack"))
    server.requests.clear()
    seen = [label for _, labels in BatchLoader(dataset, 64, shuffle="blocks") for label in labels.tolist()]
    assert sorted(seen) == list(range(2000)) != seen
    assert len(server.requests) < (tmp_path / "pack/train.rec").stat().st_size / 2e6


@pytest.mark.parametrize("fault", ["refuse", "cut"])
def test_a_passing_fault_is_retried_and_a_lasting_one_is_never_corrupt_data(server, bucket, fault):
    shards = bucket.upload(TESTDATA / "v1/shards", "shards")
    reads = itertools.count()
    server.fault = lambda environ: fault if "HTTP_RANGE" in environ and next(reads) % 3 == 0 else None
    assert report("audit", shards, "--jobs", "1")["counts"] == {}
    server.fault = lambda environ: fault if "HTTP_RANGE" in environ else None
    result = cli("audit", shards, status=2)
    assert "Check the network" in result.stderr and not result.stdout


def test_an_upload_that_fails_shows_nothing_and_resumes(server, bucket):
    uploads = itertools.count()
    server.fault = lambda environ: (
        "refuse" if environ["REQUEST_METHOD"] in ("PUT", "POST") and next(uploads) >= 5 else None
    )
    arguments = ["coco2tfrecord", SHAPES, "-o", f"{bucket.url}/out", "--shards", "8", "--jobs", "1"]
    cli(*arguments, status=2)
    server.fault = lambda environ: None
    assert all("/.recordkit-staging/" in key for key in bucket.keys("out"))
    assert "Resumed" in cli(*arguments, "--resume").stdout and audit(f"{bucket.url}/out", jobs=1).records == 23


def test_an_absent_bucket_or_cluster_is_status_2(server):
    assert "s3://absent-bucket" in cli("coco2tfrecord", SHAPES, "-o", "s3://absent-bucket/out", status=2).stderr
    assert "no such" in cli("audit", "s3://absent-bucket/out", status=2).stderr
    assert "cannot reach Ray" in cli("audit", TESTDATA / "faulty", "--ray", "127.0.0.1:1", status=2).stderr


@pytest.mark.parametrize("prefix", ["we[1]rd", "a//b"])
def test_odd_keys_are_found(bucket, prefix):
    folder = bucket.upload(TESTDATA / "v1/shards", prefix)
    assert audit(folder, jobs=1).records == audit(f"{folder}/*.tfrecord", jobs=1).records == 23
    assert audit(f"{folder}/train-00000-of-00002.tfrecord", jobs=1).ok
    assert audit(f"simplecache::{folder}", jobs=1).records == 23


def test_no_relative_path_leaves_its_bucket(server, bucket, tmp_path):
    yolo(tmp_path / "in", split="train", names="")
    put(tmp_path / "in/data.yaml", "train: train/images\ntest: ../test/images\nnames: [cat]\n")
    for path in filter(os.path.isfile, (tmp_path / "in").rglob("*")):
        bucket.client.put_object(Bucket=bucket.name, Key=str(path.relative_to(tmp_path / "in")), Body=path.read_bytes())
    server.requests.clear()
    assert audit(f"{bucket.url}/data.yaml", jobs=1).counts == {"split-missing": 1}
    assert {path.split("/")[1] for _, path, _ in server.requests} == {bucket.name}


def test_upload_parts_are_equal_and_sized_for_the_object(server, bucket):
    server.part_sizes.clear()
    with RecordWriter(f"{bucket.url}/large.tfrecord") as writer:
        for megabytes in (20, 21, 22, 7):
            writer.write(bytes(megabytes * 1_000_000))
    assert len(server.part_sizes) == 3 and server.part_sizes[0] == server.part_sizes[1]
    assert 5 * 10**12 / part_size(5 * 10**12) < 10_000


def test_workers_are_not_forked_from_a_running_client(bucket):
    code = """
        import os, sys, recordkit
        os.register_at_fork(before=lambda: print("forked"))
        print(recordkit.audit(sys.argv[1], jobs=2).records)
    """
    assert python(code, bucket.upload(TESTDATA / "v1/shards", "shards")).split() == ["23"]


def test_storage_options_come_from_the_environment_and_reach_ray(cluster, tmp_path):
    other = S3Server()  # The cluster was started without a word of this one.
    shards = Bucket(other).upload(TESTDATA / "v1/shards", "shards")
    for variables in ({"AWS_ENDPOINT_URL": other.url}, {"FSSPEC_S3": json.dumps({"endpoint_url": other.url})}):
        assert "23 records" in cli("audit", shards, "--ray", cluster.address, env=os.environ | variables).stdout
    other.stop()


def test_a_node_that_joins_late_without_the_mount_stops_the_job(cluster, tmp_path):
    (tmp_path / "mount").mkdir()
    with Runner(ray=cluster.address) as runner:
        runner.share(str(tmp_path / "mount"))
        (tmp_path / "mount").rmdir()  # From here on, every node is like one that never had it.
        with pytest.raises(RecordkitError, match=f"node {socket.gethostname()} cannot see"):
            list(runner.map(len, ["task"]))


def test_a_path_that_a_node_cannot_see(cluster):
    descriptor = os.open(TESTDATA / "faulty", os.O_RDONLY)
    only_here = f"/proc/self/fd/{os.dup2(descriptor, 777)}"
    assert (
        f"cannot see {only_here}" in cli("audit", only_here, "--ray", cluster.address, status=2, pass_fds=[777]).stderr
    )
    os.close(descriptor)
    os.close(777)


def test_a_conversion_outlives_a_node(cluster, tmp_path, out):
    coco = Coco(tmp_path, sound=0).add("big.jpg", jpeg(size=(1600, 1200)), (1600, 1200))
    for _ in range(160):
        coco.add("big.jpg", False, (1600, 1200))
    arguments = ["coco2tfrecord", coco.save(), "--max-side", "100", "--shards", "16"]
    process = subprocess.Popen([*COMMAND, *arguments, "-o", out, "--ray", cluster.address], stdout=subprocess.DEVNULL)
    while len(list(out.glob(".recordkit-staging/piece-*"))) < 2:  # Both nodes are in the middle of a shard.
        assert process.poll() is None
        time.sleep(0.005)
    (raylet,) = cluster.second.all_processes["raylet"]
    workers = psutil.Process(raylet.process.pid).children(recursive=True)
    cluster.remove_node(cluster.second, allow_graceful=False)
    for worker in filter(psutil.Process.is_running, workers):
        worker.kill()
    assert process.wait(timeout=180) == 0
    cli(*arguments, "-o", tmp_path / "local")
    assert snapshot(out) == snapshot(tmp_path / "local") and not (out / ".recordkit-staging").exists()


def test_records_are_chosen_and_shuffled_alike_everywhere(cluster, bucket, tmp_path):
    remote = bucket.upload(TESTDATA / "v1/shards", "shards")
    options = ("--max-classes", 2, "--renumber", "--val-fraction", 0.2)
    for name in ("shards", "pack/train.rec"):
        cli("convert", TESTDATA / "v1/shards", "-o", tmp_path / "local" / name, *options, "--jobs", 1)
        cli("convert", remote, "-o", f"{bucket.url}/out/{name}", *options, "--ray", cluster.address)
    assert bucket.snapshot("out", tmp_path / "remote") == snapshot(tmp_path / "local") != {}
