import hashlib
import json
from io import BytesIO

import cv2
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from PIL import Image, ImageOps
from pycocotools.coco import COCO
from pycocotools.mask import encode
from pytest import approx

from recordkit import RecordkitError, audit, coco2tfrecord, convert, voc2tfrecord
from recordkit.core.protos import message_classes
from scripts import model_garden
from tests.support.images import jpeg, noise, pixels, png_with_bad_checksum, save
from tests.support.running import SHAPES, cli, found, snapshot
from tests.support.shards import BOX, TEXT, boxes_of, by_name, payloads
from tests.support.sources import Coco, put, voc, voc_object


def decoded_by_all(data):
    return [
        tf.io.decode_image(data, channels=3).numpy(),
        cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)[..., ::-1],
        np.asarray(ImageOps.exif_transpose(Image.open(BytesIO(data))).convert("RGB")),
    ]


def assert_garden_agrees_with_pycocotools(path, out):
    coco = COCO(path)
    decoder = model_garden.load("dataloaders.tf_example_decoder").TfExampleDecoder(include_mask=True)
    for payload in payloads(out):
        decoded = decoder.decode(tf.constant(payload))
        image_id = int(decoded["source_id"].numpy())
        size, objects = coco.imgs[image_id], coco.imgToAnns[image_id]
        boxes = np.array([[y, x, y + h, x + w] for x, y, w, h in (entry["bbox"] for entry in objects)])
        expected = (boxes / ([size["height"], size["width"]] * 2)).clip(0, 1).astype(np.float32)
        np.testing.assert_array_equal(decoded["groundtruth_boxes"], expected)
        assert decoded["groundtruth_classes"].numpy().tolist() == [entry["category_id"] for entry in objects]
        assert decoded["groundtruth_is_crowd"].numpy().tolist() == [entry["iscrowd"] for entry in objects]
        np.testing.assert_allclose(decoded["groundtruth_area"], [entry["area"] for entry in objects], rtol=1e-6)
        np.testing.assert_array_equal(decoded["groundtruth_instance_masks"], [coco.annToMask(e) for e in objects])


def test_model_garden_reads_the_boxes_labels_and_masks(out):
    report = coco2tfrecord(SHAPES, out, masks=True)
    assert (report.written, report.refused, len(payloads(out))) == (23, 1, 23)
    assert_garden_agrees_with_pycocotools(SHAPES, out)


def test_model_garden_reads_real_coco(corpus, out):
    path = corpus / "coco/tiny_coco_train2017/annotations/instances_train2017.json"
    report = coco2tfrecord(path, out, masks=True)
    assert (report.written, report.boxes, [f.image for f in report.findings]) == (49, 470, ["000000262284.jpg"])
    assert_garden_agrees_with_pycocotools(path, out)


def test_the_summary_and_the_manifest(out):
    text = cli("coco2tfrecord", SHAPES, "-o", out, "--shards", "4").stdout
    assert all(
        part in text for part in ("007.jpg, id 7", "num_classes:  3", "4 in one image", "train-?????-of-00004.tfrecord")
    )
    manifest = json.loads((out / "recordkit.json").read_text())
    assert manifest["series"]["train"]["refused"] == [{"image": "007.jpg", "image_id": "7", "rule": "no-boxes"}]
    for shard in manifest["series"]["train"]["shards"]:
        records, data = payloads(out / shard["file"]), (out / shard["file"]).read_bytes()
        ends = np.cumsum([len(record) + 16 for record in records])
        digest = hashlib.sha256(b"".join(data[end - 4 : end] for end in ends)).hexdigest()
        assert (shard["records"], shard["size"], shard["digest"]) == (len(records), len(data), digest)


def test_the_bytes_depend_on_the_seed_and_not_on_the_workers(tmp_path):
    for name, options in {"one": {"jobs": 1}, "three": {"jobs": 3}, "seeded": {"seed": 1}}.items():
        coco2tfrecord(SHAPES, tmp_path / name, shards=5, masks=True, compression="gzip", **options)
    assert snapshot(tmp_path / "one") == snapshot(tmp_path / "three") != snapshot(tmp_path / "seeded")


def test_no_shard_is_empty(tmp_path, out):
    coco2tfrecord(Coco(tmp_path, sound=2).add("bad.jpg", b"junk").save(), out, shards=8)
    assert [len(payloads(path)) for path in out.glob("*-of-00002.tfrecord")] == [1, 1]


def test_overwrite_replaces_only_its_own_series(out):
    coco2tfrecord(SHAPES, out, shards=3)
    coco2tfrecord(SHAPES, out, name="train2")
    put(out / "train-00000-of-00001.parquet", "not ours")
    assert "--overwrite" in cli("coco2tfrecord", SHAPES, "-o", out, status=2).stderr
    coco2tfrecord(SHAPES, out, overwrite=True)
    assert sorted(path.name for path in out.iterdir()) == [
        *(
            "label_map.pbtxt",
            "recordkit.json",
            "train-00000-of-00001.parquet",
            "train-00000-of-00001.tfrecord",
            "train2-00000-of-00001.tfrecord",
        )
    ]


def test_boxes_are_clipped_or_dropped(tmp_path, out):
    coco = (
        Coco(tmp_path, sound=20)
        .add("rounded.jpg", boxes=([10, 10, 54.01, 20],))
        .add("past.jpg", boxes=([-5, 0, 20, 20],))
    )
    coco.add("mixed.jpg", boxes=([1, 1, 0, 5], [9, 9, -3, 5], [70, 1, 5, 5], [1, 1, 5, 5], [1, 1, 5, 5]))
    report, records = coco2tfrecord(coco.save(), out), by_name(out)
    assert (records["rounded.jpg"][BOX + "xmax"], records["past.jpg"][BOX + "xmin"]) == ([1.0], [0.0])
    assert {(f.image, f.box, f.rule, f.action) for f in report.findings} == {
        ("past.jpg", 0, "box-out-of-bounds", "clipped"),
        ("mixed.jpg", 0, "box-zero-area", "dropped"),
        ("mixed.jpg", 1, "box-inverted", "dropped"),
        ("mixed.jpg", 2, "box-out-of-bounds", "dropped"),
        ("mixed.jpg", 4, "box-duplicate", None),
    }
    assert len(boxes_of(records["mixed.jpg"])) == 2 and audit(out).ok


@pytest.mark.parametrize(
    ("box", "words"), [([30, 20, 60, 44], "look like corners"), ([0.1, 0.2, 0.5, 0.5], "look like fractions")]
)
def test_one_mistake_behind_most_boxes_publishes_nothing(tmp_path, out, box, words):
    coco = Coco(tmp_path, sound=0)
    for number in range(4):
        coco.add(f"{number}.jpg", boxes=(box,))
    assert words in cli("coco2tfrecord", coco.save(), "-o", out, status=1).stdout
    assert not out.exists()


@pytest.mark.parametrize(
    ("bad", "options", "is_published"),
    [(4, {}, True), (5, {}, False), (5, {"max_loss": 100}, True), (1, {"strict": True}, False)],
)
def test_how_much_may_be_lost(tmp_path, out, bad, options, is_published):
    coco = Coco(tmp_path)
    for number in range(bad):
        coco.add(f"bad{number}.jpg", b"junk")
    try:
        report = coco2tfrecord(coco.save(), out, **options)
    except RecordkitError as error:
        report = error.report
    assert (report.ok, out.exists(), report.refused) == (is_published, is_published, bad)


def test_images_are_copied_converted_or_refused(tmp_path, out):
    grey16 = Image.fromarray(np.arange(64 * 48, dtype=np.uint16).reshape(48, 64) * 20)
    rgb16 = np.random.default_rng(0).integers(0, 65536, (48, 64, 3), np.uint16)
    copied = {"grey.jpg": jpeg(mode="L"), "deep.png": save(grey16, "PNG"), "lying.jpg": save(noise(), "PNG")}
    converted = {
        "a.tif": save(noise(), "TIFF"),
        "a.gif": save(noise(), "GIF"),
        "alpha.png": save(noise(mode="RGBA"), "PNG"),
    }
    others = {"cmyk.jpg": jpeg(mode="CMYK"), "deep.tif": cv2.imencode(".tif", rgb16)[1].tobytes()}
    refused = {
        "cut.jpg": jpeg()[:900],
        "half.jpg": jpeg()[:900] + b"\xff\xd9",
        "crc.png": png_with_bad_checksum(),
        "size.jpg": jpeg(size=(32, 24)),
    }
    coco = Coco(tmp_path)
    for name, data in (copied | converted | others | refused).items():
        coco.add(name, data)
    report, records = coco2tfrecord(coco.save(), out), by_name(out)
    images = {name: record["image/encoded"][0] for name, record in records.items()}
    assert all(images[name] == data for name, data in copied.items())
    assert all(
        images[name][1:4] == b"PNG" and (pixels(images[name]) == pixels(data)).all() for name, data in converted.items()
    )
    assert (records["lying.jpg"]["image/format"], Image.open(BytesIO(images["cmyk.jpg"])).mode) == ([b"png"], "RGB")
    np.testing.assert_array_equal(tf.io.decode_png(images["deep.tif"], dtype=tf.uint16), rgb16[..., ::-1])
    assert {f.image for f in report.findings if f.action == "refused"} == set(refused)
    assert {f.image for f in report.findings if f.action == "changed"} == {*converted, *others, "lying.jpg"}
    assert "64x48" in (message := found(report, "image-size-mismatch")[0].message) and "32x24" in message
    assert audit(out).ok


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(
    ("orientation", "upright"), [*((value, True) for value in range(2, 9)), (6, False), (7, False)]
)
def test_boxes_sit_on_their_objects_for_every_decoder(tmp_path, out, image_format, orientation, upright):
    stored = Image.new("RGB", (64, 48))
    stored.paste("white", (8, 8, 24, 16))
    data = save(stored, image_format, orientation)
    seen = ImageOps.exif_transpose(Image.open(BytesIO(save(stored, "PNG", orientation)))) if upright else stored
    left, top, right, bottom = seen.getbbox()
    coco = Coco(tmp_path, sound=0).add("a", data, seen.size, boxes=([left, top, right - left, bottom - top],))
    assert "image-rotated" in coco2tfrecord(coco.save(), out).counts
    record = by_name(out)["a"]
    for picture in decoded_by_all(record["image/encoded"][0]):
        box = Image.fromarray(picture[..., 1] > 128).getbbox()
        assert boxes_of(record) == [approx(np.divide(box, picture.shape[1::-1] * 2))]
    assert upright or image_format != "JPEG" or record["image/encoded"][0].endswith(data[data.index(b"\xff\xdb") :])
    assert audit(out, ignore="label-gap").counts == {}


def test_max_side_scales_masks_and_areas(tmp_path, out):
    coco = Coco(tmp_path, sound=0).add("a.jpg", area=400, segmentation=[[10, 10, 30, 10, 30, 30, 10, 30]])
    coco2tfrecord(coco.save(), out, max_side=32, masks=True)
    record = by_name(out)["a.jpg"]
    mask = pixels(record["image/object/mask"][0])[..., 0]
    assert (
        pixels(record["image/encoded"][0]).shape[:2]
        == mask.shape
        == (*record["image/height"], *record["image/width"])
        == (24, 32)
    )
    assert record["image/object/area"] == [mask[5:15, 5:15].sum()] == [100]


def test_each_form_of_mask(tmp_path, out):
    mask = np.asfortranarray(np.asarray(noise(mode="1")), np.uint8)
    compressed = {"size": [48, 64], "counts": encode(mask)["counts"].decode()}
    forms = {
        "two points": [[1, 1, 5, 5]],
        "none": [],
        "short": {"size": [48, 64], "counts": [5, 5]},
        "far": [[0, 0, 1e9, 0, 5, 5]],
    }
    coco = Coco(tmp_path, sound=20).add("compressed", segmentation=compressed)
    coco.add("runs", segmentation={"size": [48, 64], "counts": [48, 96, 61 * 48]})
    for name, segmentation in forms.items():
        coco.add(name, segmentation=segmentation, id=name)
    invalid = found(coco2tfrecord(coco.save(), out, masks=True), "mask-invalid")
    assert sorted(f.message.partition(":")[0] for f in invalid) == sorted(f"annotation {name}" for name in forms)
    masks = {
        name: tf.io.decode_png(record["image/object/mask"][0]).numpy()[..., 0] for name, record in by_name(out).items()
    }
    np.testing.assert_array_equal(masks["compressed"], mask)
    assert masks["runs"].sum() == masks["runs"][:, 1:3].sum() == 96
    assert coco2tfrecord(coco.save(), tmp_path / "boxes").counts == {}


def test_keypoints(tmp_path, out):
    coco = (
        Coco(tmp_path, sound=0)
        .add("a.jpg", keypoints=[16, 12, 2, 0, 0, 0])
        .add("b.jpg")
        .add("c.jpg", keypoints=[1, 1, 7, 0, 0, 0])
    )
    coco.categories[-1]["keypoints"] = ["nose", "tail"]
    assert coco2tfrecord(coco.save(), out, keypoints=True).counts == {"keypoints-invalid": 1, "no-boxes": 1}
    points = {
        name: [r[f"image/object/keypoint/{key}"] for key in ("x", "y", "visibility", "num", "text")]
        for name, r in by_name(out).items()
    }
    assert points["a.jpg"] == [[0.25, 0], [0.25, 0], [2, 0], [1], [b"nose", b"tail"]]
    assert points["b.jpg"] == [[0, 0], [0, 0], [0, 0], [0], [b"nose", b"tail"]]


def test_names_in_any_script_reach_records_and_label_map(tmp_path, out):
    names = ["猫", "café", 'men\'s "hat"', "back\\slash"]
    coco = Coco(tmp_path, sound=0, categories=list(enumerate(names, 1)))
    for label in range(1, 5):
        coco.add(f"{label}.jpg", category_id=label)
    coco2tfrecord(coco.save(), out)
    proto = {"Item": ["optional string name 1", "optional int32 id 2"], "Map": ["repeated Item item 1"]}
    labels = text_format.Parse((out / "label_map.pbtxt").read_text("utf-8"), message_classes(proto)["Map"]())
    assert (
        [item.name for item in labels.item]
        == [by_name(out)[f"{n}.jpg"][TEXT][0].decode() for n in range(1, 5)]
        == names
    )


def test_slim_parses_with_pocketflows_spec(tmp_path, out):
    spec = {
        **dict.fromkeys(("image/encoded", "image/format", "image/filename"), tf.io.FixedLenFeature([], tf.string)),
        **dict.fromkeys(
            ("image/height", "image/width", "image/channels", "image/image_id"), tf.io.FixedLenFeature([1], tf.int64)
        ),
        "image/shape": tf.io.FixedLenFeature([3], tf.int64),
        **{BOX + key: tf.io.VarLenFeature(tf.int64) for key in ("label", "difficult", "truncated")},
        BOX + "xmin": tf.io.VarLenFeature(tf.float32),
    }
    coco2tfrecord(Coco(tmp_path / "c", sound=0).add("a.jpg", iscrowd=1).save(), out, schema="slim", name="val")
    flags = "<difficult>1</difficult><truncated>1</truncated>"
    voc2tfrecord(voc(tmp_path / "v", sound=0, b=voc_object(more=flags)), out, schema="slim")
    for pattern, name, truncated in (("*val*", b"a.jpg", 0), ("*train*", b"b.jpg", 1)):
        (record,) = (tf.io.parse_single_example(payload, spec) for payload in payloads(list(out.glob(pattern))))
        assert (record["image/filename"], record["image/format"], list(record["image/shape"])) == (
            name,
            b"JPEG",
            [48, 64, 3],
        )
        assert [int(record[BOX + key].values[0]) for key in ("label", "difficult", "truncated")] == [2, 1, truncated]
    assert audit(out, trainer="slim").ok


@pytest.mark.parametrize("seed", range(4))
def test_val_fraction_keeps_copies_together(tmp_path, out, seed):
    coco = Coco(tmp_path, sound=0, categories=((1, "rare"), (2, "dog")))
    for number in range(40):
        coco.add(f"{number}.jpg", jpeg(number // 2), category_id=1 if number == 0 else 2)
    report = coco2tfrecord(coco.save(), out, val_fraction=0.2, seed=seed)
    val = by_name(list(out.glob("val-*")))
    assert len(val) == 8 and "split-leak" not in audit(out).counts
    assert ("class-not-in-val" in report.counts) == ("0.jpg" not in val)


def test_label_maps_pin_ids(tmp_path, out):
    labels = put(
        tmp_path / "labels.pbtxt",
        "item { name: '/m/1', id: 7, display_name: 'cat' }\r\nitem { id: 3 name: 'dog' }".encode("utf-16"),
    )
    assert coco2tfrecord(Coco(tmp_path).save(), out, label_map=labels).details["num_classes"] == 7
    assert {(r[TEXT][0], r["image/object/class/label"][0]) for r in by_name(out).values()} == {(b"cat", 7), (b"dog", 3)}
    with pytest.raises(RecordkitError, match="contradicts"):
        coco2tfrecord(Coco(tmp_path).save(), out, name="more", label_map=put(tmp_path / "names.txt", "cat\ndog\n"))


def test_a_box_that_scaling_turns_into_a_speck_is_dropped(tmp_path, out):
    coco = Coco(tmp_path).add("a.jpg", boxes=([0, 0, 1.5, 1.5], [-9, -9, 9.5, 9.5], [5, 5, 9, 9]))
    assert len(found(coco2tfrecord(coco.save(), out, max_side=32), "box-zero-area")) == 2 and audit(out).ok


def test_a_class_with_a_tab_in_its_name_audits_clean(tmp_path, out):
    put(tmp_path / "a.jpg", jpeg())
    convert(put(tmp_path / "labels.csv", 'filename,class\na.jpg,"big\tcat"\n'), out, jobs=1)
    assert audit(out, jobs=1).ok


def test_a_label_too_large_for_a_class_is_refused(tmp_path, out):
    put(tmp_path / "a.jpg", jpeg())
    report = convert(put(tmp_path / "a.lst", "0\t0\ta.jpg\n1\t1e19\ta.jpg\n"), out, max_loss=100, jobs=1)
    assert (report.written, report.counts["label-unknown"]) == (1, 1)
