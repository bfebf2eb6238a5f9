"""Each rule about one record fires on its fault, alone, and stays quiet on a near miss."""

import base64
import math

import pytest
from PIL import Image

from recordkit import audit
from tests.support.images import jpeg, noise, png_with_bad_checksum, save, with_stray_bytes
from tests.support.shards import BOX, CORNERS, LABEL, TEXT, detection, sound, write
from tests.support.sources import put

J = jpeg()
HALF = J[: len(J) // 2]
MASK = "image/object/mask"
TWO = [(0.1, 0.1, 0.5, 0.5), (0.2, 0.2, 0.6, 0.6)]
POINT = "image/object/keypoint/"
ONE_POINT = {POINT + "x": 0.5, POINT + "y": 0.5}
NO_SIZE = {"image/width": None, "image/height": None}


def mask(size=(64, 48), value=1, mode="L"):
    return {MASK: save(Image.new(mode, size, value), "PNG")}


def many(count):
    return [(0.001 * index, 0.1, 0.5, 0.5) for index in range(count)]


# The rule, the faulty record, a near miss, words of the message, and the audit's options.
CASES = [
    ("no-boxes", detection(boxes=[]), detection(), "", {}),
    ("no-boxes", detection(more=dict.fromkeys([LABEL, *(BOX + c for c in CORNERS)])), detection(), "", {}),
    (
        "box-inverted",
        detection(boxes=[(0.6, 0.1, 0.4, 0.5)]),
        detection(boxes=[(0.4, 0.1, 0.6, 0.5)]),
        "xmin > xmax",
        {},
    ),
    (
        "box-zero-area",
        detection(boxes=[(0.4, 0.1, 0.4, 0.5)]),
        detection(boxes=[(0.4, 0.1, 0.401, 0.5)]),
        "no width",
        {},
    ),
    (
        "box-zero-area",
        detection(boxes=[(0.001, 0.001, 0.005, 0.005)]),
        detection(boxes=[(0, 0, 1 / 64, 1 / 48)]),
        "first pixel",
        {},
    ),
    ("box-not-finite", detection(boxes=[(math.nan, 0.1, 0.4, 0.5)]), detection(boxes=[(0, 0, 1, 1)]), "nan", {}),
    ("box-out-of-bounds", detection(boxes=[(0, 0, 65 / 64, 1)]), detection(boxes=[(0, 0, 64.9 / 64, 1)]), "border", {}),
    ("box-duplicate", detection(boxes=TWO[:1] * 2), detection(boxes=TWO[:1] * 2, labels=[1, 2]), "repeats box 0", {}),
    ("mask-invalid", detection(more=mask((32, 24))), detection(more=mask(value=255)), "32x24", {}),
    ("mask-invalid", detection(more=mask(value=255)), detection(more=mask()), "binarise", {"trainer": "garden"}),
    ("mask-invalid", detection(more=mask(mode="1")), detection(more=mask()), "binarise", {"trainer": "garden"}),
    ("unparsable-record", b"\x0a\xff", detection(), "not a serialized Example", {}),
    ("missing-feature", detection(more={"image/encoded": None}), detection(more=NO_SIZE), "image/encoded", {}),
    ("missing-feature", detection(more={LABEL: None}), detection(more={LABEL: None, TEXT: "cat"}), LABEL, {}),
    ("missing-feature", detection(more={LABEL: None, TEXT: "cat"}), detection(), LABEL, {"trainer": "efficientdet"}),
    ("missing-feature", detection(more={"image/source_id": None}), detection(), "source_id", {"trainer": "garden"}),
    ("missing-feature", detection(more={POINT + "x": 0.5}), detection(more=ONE_POINT), "no " + POINT + "y", {}),
    ("missing-feature", detection(more={POINT + "y": 0.5}), detection(more=ONE_POINT), "no " + POINT + "x", {}),
    ("wrong-type", detection(more={LABEL: [1.0]}), detection(more={"mine": 1.0}), "float values, not int64", {}),
    ("wrong-type", detection(more={BOX + "xmin": [0]}), detection(), "int64 values, not float", {}),
    ("length-mismatch", detection(boxes=TWO, labels=[1]), detection(boxes=TWO), "1 value for 2 boxes", {}),
    (
        "length-mismatch",
        detection(more={BOX + "ymax": [0.6, 0.7]}),
        detection(more={"image/object/area": []}),
        "xmin",
        {},
    ),
    ("label-zero", detection(labels=[0]), detection(labels=[2]), "label 0", {}),
    ("label-unknown", detection(labels=[2]), detection(labels=[1]), "1 to 1", {"num_classes": 1}),
    ("image-missing", detection(image=b""), detection(), "empty", {}),
    ("image-undecodable", detection(image=base64.b64encode(J)), detection(), "base64 text of a JPEG", {}),
    (
        "image-undecodable",
        detection(image=save(noise(), "TIFF")),
        detection(),
        "TensorFlow cannot decode it: it is a TIFF",
        {},
    ),
    ("image-undecodable", detection(image=HALF), detection(image=J + b"trailing"), "cut short", {}),
    ("image-undecodable", detection(image=HALF), detection(image=HALF + b"\xff\xd9"), "cut short", {"fast": True}),
    ("image-undecodable", detection(image=png_with_bad_checksum()), detection(), "TensorFlow and OpenCV cannot", {}),
    ("image-damaged", detection(image=HALF + b"\xff\xd9"), detection(image=J[:-2] + bytes(50) + J[-2:]), "cut", {}),
    (
        "image-damaged",
        detection(image=with_stray_bytes(HALF) + b"\xff\xd9"),
        detection(image=with_stray_bytes(J)),
        "cut",
        {},
    ),
    (
        "image-size-mismatch",
        detection(more={"image/width": 65}),
        detection(more=NO_SIZE),
        "65x48, but the image is 64x48",
        {},
    ),
    (
        "image-format-mismatch",
        detection(image=save(noise(), "PNG")),
        detection(more={"image/format": "JPG"}),
        "PNG",
        {},
    ),
    ("image-not-rgb", detection(image=jpeg(mode="L")), detection(), "grey", {}),
    ("image-not-rgb", detection(image=jpeg(mode="CMYK")), detection(), "cmyk", {}),
    (
        "image-not-rgb",
        detection(image=save(noise(mode="RGBA"), "PNG"), more={"image/format": "png"}),
        detection(image=save(noise(mode="P"), "PNG"), more={"image/format": "png"}),
        "alpha",
        {},
    ),
    ("image-rotated", detection(image=jpeg(orientation=6)), detection(image=jpeg(orientation=1)), "orientation 6", {}),
    (
        "image-oversized",
        detection(image=save(noise().resize((4000, 3000), 0)), more=NO_SIZE),
        detection(image=save(noise().resize((4000, 2000), 0)), more=NO_SIZE),
        "4000x3000",
        {},
    ),
    ("duplicate-image", detection(image=jpeg(100)), detection(), "record 0", {}),
    (
        "duplicate-id",
        detection(more={"image/source_id": "101"}),
        detection(more={"image/source_id": ""}),
        "record 0",
        {},
    ),
    (
        "source-id-not-numeric",
        detection(more={"image/source_id": "a.jpg"}),
        detection(more={"image/source_id": "000005"}),
        "a.jpg",
        {"trainer": "efficientdet"},
    ),
    (
        "source-id-not-numeric",
        detection(more={"image/source_id": "2008_000008"}),
        detection(more={"image/source_id": ""}),
        "2008",
        {"trainer": "garden"},
    ),
    ("source-id-too-large", detection(2**24), detection(2**24 - 1), "16777217", {"trainer": "efficientdet"}),
    (
        "too-many-boxes",
        detection(boxes=many(100)),
        detection(boxes=many(99)),
        "max_instances_per_image to 101",
        {"trainer": "efficientdet"},
    ),
]


@pytest.mark.parametrize(("rule", "faulty", "near_miss", "words", "options"), CASES, ids=[case[0] for case in CASES])
def test_rule(tmp_path, rule, faulty, near_miss, words, options):
    path = tmp_path / "a.tfrecord"
    offset = write(path, sound(2)).stat().st_size
    (finding,) = audit(write(path, [*sound(2), faulty, *sound(2, 200)]), **options).findings
    assert (finding.rule, finding.file, finding.record, finding.offset) == (rule, str(path), 2, offset)
    assert words in finding.message
    assert isinstance(faulty, bytes) or (finding.image, finding.image_id) == (
        faulty["image/filename"],
        faulty["image/source_id"],
    )
    assert audit(write(path, [*sound(2), near_miss]), **options).counts == {}


def test_labels_below_and_beyond_the_classes(tmp_path):
    path = write(
        tmp_path / "a.tfrecord", [*sound(), detection(boxes=many(3), labels=[0, 1, 3]), detection(1, labels=[2])]
    )
    assert [(f.rule, f.box) for f in audit(path, num_classes=2).findings] == [("label-zero", 0), ("label-unknown", 2)]


def test_the_label_map_beside_the_shards_is_used(tmp_path):
    pairs = [(1, "cat"), (5, "dog"), (5, "cat"), (1, "kitten"), (9, "ant")]
    write(
        tmp_path / "a.tfrecord",
        [detection(n, labels=[label], more={TEXT: name}) for n, (label, name) in enumerate(pairs)],
    )
    put(tmp_path / "pets_label_map.pbtxt", "item { id: 1 name: 'cat' } item { id: 5 name: 'dog' }")
    assert [(f.rule, f.record) for f in audit(tmp_path).findings] == [
        ("label-conflict", 2),
        ("label-conflict", 3),
        ("label-unknown", 4),
    ]
