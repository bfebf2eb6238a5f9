"""The kinds of JPEG that only libjpeg-turbo's own encoder writes, held against the three real decoders."""

import random

import pytest

from recordkit import MXRecordDataset, audit, coco2tfrecord
from tests.support import packs
from tests.support.decoders import refusers
from tests.support.images import pixels
from tests.support.running import TESTDATA
from tests.support.shards import by_name, write
from tests.support.sources import Coco

KINDS = {path.stem: path.read_bytes() for path in sorted((TESTDATA / "jpeg").iterdir())}


def errors(tmp_path, images):
    report = audit(write(tmp_path / "a.tfrecord", [{"image/encoded": data} for data in images]))
    return {finding.record: finding.rule for finding in report.findings if finding.severity == "error"}


def test_a_sound_image_is_an_error_only_if_a_decoder_refuses_it(tmp_path):
    expected = {record: "image-undecodable" for record, data in enumerate(KINDS.values()) if refusers(data)}
    assert len(expected) == 5 and errors(tmp_path, KINDS.values()) == expected


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "arithmetic" not in kind and not refusers(KINDS[kind])])
def test_a_picture_that_lost_part_of_its_data_is_damaged(tmp_path, kind):
    data = KINDS[kind]
    start = data.rindex(b"\xff\xda") + 20
    middle = (start + len(data)) // 2
    damaged = [data[:middle] + b"\xff\xd9", data[:start] + data[middle:], data[:middle] + data[start:]]
    assert all((pixels(image) != pixels(data)).any() for image in damaged)
    assert errors(tmp_path, damaged) == dict.fromkeys(range(3), "image-damaged")


def test_no_refusal_of_a_changed_image_is_missed(tmp_path):
    generator, images = random.Random(0), []
    for data in list(KINDS.values()) * 12:
        start = generator.randrange(len(data))
        images += [data[:start], data[:start] + generator.randbytes(1) + data[start + 1 :]]
    assert {record for record, data in enumerate(images) if refusers(data)} <= set(errors(tmp_path, images))


@pytest.mark.parametrize("kind", ["lossless", "lossless-grey"])
def test_the_converters_save_a_lossless_jpeg_as_png(tmp_path, out, kind):
    coco2tfrecord(Coco(tmp_path / "in").add("odd.jpg", KINDS[kind], (64, 64)).save(), out)
    record = by_name(out)["odd.jpg"]
    assert record["image/format"] == [b"png"] and not refusers(record["image/encoded"][0])
    assert (pixels(record["image/encoded"][0]) == pixels(KINDS[kind])).all()


def test_the_dataset_gives_pillows_pixels(tmp_path):
    images = [data for data in KINDS.values() if "Pillow" not in refusers(data)]
    dataset = MXRecordDataset(packs.write(tmp_path, [(key, 0, data) for key, data in enumerate(images)]))
    assert all((image == pixels(data)).all() for (image, _), data in zip(dataset, images, strict=True))
