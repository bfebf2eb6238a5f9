"""Files that ask for too much are refused, under a cap on memory."""

import gzip
import os
import resource
import struct
import zlib

import pytest
from PIL import Image

from recordkit import audit
from recordkit.containers.tfrecord import masked_crc
from recordkit.storage import RangeReader
from tests.support import packs
from tests.support.images import jpeg, noise, save
from tests.support.running import cli, python
from tests.support.shards import detection, example, write
from tests.support.sources import Coco, put


def capped(*arguments, status=1):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    return cli(*arguments, status=status, preexec_fn=cap).stdout


def header(length):
    return struct.pack("<QI", length, masked_crc(struct.pack("<Q", length)))


def huge_png():
    data = bytearray(save(noise(), "PNG"))
    data[16:24] = struct.pack(">II", 60_000, 60_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.tfrecord", lambda: header(1 << 60) + bytes(99), "truncated-file"),
        (
            "a.tfrecord",
            lambda: gzip.compress(header(1500 << 20)) + gzip.compress(bytes(1 << 20)) * 1501,
            "--max-record-mb",
        ),
        ("a.rec", lambda: packs.MAGIC + struct.pack("<I", (1 << 29) - 1) + bytes(99), "truncated-file"),
    ],
    ids=["length", "gzip", "recordio"],
)
def test_lengths(tmp_path, name, content, words):
    assert words in capped("audit", put(tmp_path / name, content()))


def test_pixels(tmp_path, out):
    big = jpeg().replace(struct.pack(">HH", 48, 64), struct.pack(">HH", 65_000, 65_000), 1)
    path = write(tmp_path / "a.tfrecord", [detection(image=huge_png()), detection(1, image=big)])
    assert capped("audit", path, "--html", tmp_path / "a.html").count("--max-pixels") == 2
    assert "--max-pixels" in cli("audit", write(path, [detection()]), "--max-pixels", "3000", status=1).stdout


def test_masks(tmp_path, out):
    coco = Coco(tmp_path).add("a.jpg", segmentation={"size": [10**6, 10**6], "counts": [10**12]})
    coco.add("b.jpg", segmentation=[[0, 0, 600, 600] * 20_000])
    assert "mask-invalid (2 dropped)" in capped("coco2tfrecord", coco.save(), "-o", out, "--masks", status=0)


@pytest.mark.parametrize(
    "unit", [b"\0", b"\xa7", b"\0\0\0\0\1", header(900_000), packs.MAGIC + b"\0\0\x0f\0"], ids=range(5)
)
def test_garbage_is_read_a_bounded_number_of_times(tmp_path, monkeypatch, unit):
    monkeypatch.setenv("RECORDKIT_MAX_RECORD_MB", "1")
    is_pack = unit.startswith(packs.MAGIC)
    record = (
        packs.framed(packs.payload(0, 0, jpeg()))
        if is_pack
        else write(tmp_path / "a", [example({"n": 1})]).read_bytes()
    )
    garbage = (unit.ljust(400, b"?") if len(unit) > 5 else unit) * (2_000_000 // (400 if len(unit) > 5 else len(unit)))
    path = put(tmp_path / ("a.rec" if is_pack else "a.tfrecord"), record + garbage + record)
    sizes, read = [], RangeReader.read
    monkeypatch.setattr(RangeReader, "read", lambda self, offset, size: sizes.append(size) or read(self, offset, size))
    assert audit(path, jobs=1).records == 2
    assert sum(sizes) < 250 * len(garbage)


def test_memory_does_not_follow_the_findings(tmp_path):
    code = """
        import resource, sys, recordkit
        report = recordkit.audit(sys.argv[1], jobs=1)
        print(len(report.findings), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    record = write(tmp_path / "one", [detection(image=b"", boxes=[])]).read_bytes()
    (few, small), (many, large) = (
        map(int, python(code, put(tmp_path / "a.tfrecord", record * n)).split()) for n in (20_000, 120_000)
    )
    assert (few, many) == (40_000, 240_000) and 1024 * (large - small) < 100 * 100_000


def test_pictures_of_a_huge_image_take_about_the_audits_memory(tmp_path):
    image = save(Image.new("RGB", (10_000, 8_000)), "PNG", compress_level=1)
    path = write(tmp_path / "a.tfrecord", [{"image/encoded": image, "image/class/label": 0}])
    assert "No errors" in capped("audit", path, "--html", tmp_path / "page.html", status=0)
    assert "Drew" in capped("show", path, "-o", tmp_path / "sheet.png", status=0)


def test_a_tail_of_zeros_is_searched_without_a_step_for_each_byte(tmp_path):
    path = write(tmp_path / "a.tfrecord", [detection()])
    put(path, path.read_bytes() + bytes(30_000_000) + path.read_bytes())
    report = audit(path, ignore="duplicate-image")
    assert (report.records, report.counts) == (2, {"corrupt-record": 1})


@pytest.mark.parametrize(
    ("name", "start", "words"),
    [
        ("labels.csv", b"filename,class\n", "over the limit of 1 GB"),
        ("annotations.xml", b"<annotations><version>", "over the limit of 1 GB"),
        ("a.txt", b"", "over the limit of 64 MB"),
    ],
)
def test_annotation_files_past_their_limit_are_not_read(tmp_path, name, start, words):
    put(tmp_path / "a.jpg", jpeg())
    os.truncate(put(tmp_path / name, start), 2 << 30)
    named = put(tmp_path / "data.yaml", "names: [a]") if name == "a.txt" else tmp_path / name
    assert words in capped("audit", named)


def test_a_small_mask_in_a_huge_image_costs_little(tmp_path):
    put(tmp_path / "a.jpg", jpeg())
    mask = '<mask label="a" rle="0,4" left="0" top="0" width="2" height="2"/>'
    xml = f'<annotations><image name="a.jpg" width="13000" height="13000">{mask * 300}</image></annotations>'
    assert "size-mismatch" in capped("audit", put(tmp_path / "annotations.xml", xml))
