import pytest
from PIL import Image
from pytest import approx

from recordkit import RecordkitError, audit, voc2tfrecord
from tests.support.images import jpeg, pixels, save
from tests.support.running import cli, found
from tests.support.shards import LABEL, TEXT, boxes_of, by_name
from tests.support.sources import put, voc, voc_object, voc_xml


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def devkit(folder, **lists):
    for seed, stem in enumerate("abcd"):
        put(folder / "JPEGImages" / f"{stem}.jpg", jpeg(seed))
        put(folder / "Annotations" / f"{stem}.xml", voc_xml(f"{stem}.jpg", voc_object(f"class-{stem}")))
    for name, text in lists.items():
        put(folder / "ImageSets" / "Main" / f"{name}.txt", text)
    return folder


def series(out):
    return {path.name.partition("-")[0]: sorted(by_name(path)) for path in out.glob("*-of-*")}


def test_spaces_are_trimmed_and_another_spelling_is_unknown(data, out, tmp_path):
    voc(data, a=voc_object("dog "), b=voc_object("Dog") + voc_object())
    labels = put(tmp_path / "labels.txt", "dog\n")
    text = cli("voc2tfrecord", data, "-o", out, "--label-map", labels).stdout
    assert all(part in text for part in ("label-unknown (1 dropped)", "b.xml", "nearest is 'dog'", "--rename Dog=dog"))
    assert {label for record in by_name(out).values() for label in record[LABEL]} == {1}
    assert voc2tfrecord(data, out, label_map=labels, rename=["Dog=dog"], overwrite=True).boxes == 9


def test_corners_are_read_by_name_and_parts_are_no_objects(data, out):
    box = "<bndbox><xmin>8.9</xmin><xmax>32</xmax><ymin>12</ymin><ymax>36</ymax></bndbox>"
    part = voc_object("head").replace("object>", "part>")
    voc2tfrecord(voc(data, a=f"<object>{part}{box}<name>person</name></object>"), out)
    record = by_name(out)["a.jpg"]
    assert boxes_of(record) == [approx([8.9 / 64, 0.25, 0.5, 0.75])]
    assert (record[LABEL], record["image/object/difficult"], record["image/object/view"]) == (
        [15],
        [0],
        [b"Unspecified"],
    )


@pytest.mark.parametrize("size", ["", "<size><width>0</width><height>0</height></size>"])
def test_an_absent_size_is_the_images(data, out, size):
    put(voc(data, a=None) / "a.xml", voc_xml("a.jpg", size=size))
    assert voc2tfrecord(data, out).counts == {}
    assert boxes_of(by_name(out)["a.jpg"]) == [[0.125, 0.25, 0.5, 0.75]]


def test_the_namesake_wins_over_a_stale_filename(data, out):
    put(voc(data, a=None, b=None) / "a.xml", voc_xml("b.jpg"))
    assert voc2tfrecord(data, out).counts == {"annotation-misnamed": 1}
    assert by_name(out)["a.jpg"]["image/encoded"] == [(data / "a.jpg").read_bytes()]


@pytest.mark.parametrize(("xml", "filename"), [("a.XML", "a"), ("other.xml", "a.jpg")])
def test_an_image_is_found_under_another_extension(data, out, xml, filename):
    put(voc(data) / "a.JPG", jpeg(50))
    put(data / xml, voc_xml(filename))
    put(data / "._a.xml", b"\0\5\26\7")
    assert voc2tfrecord(data, out).counts == {}
    assert "a.JPG" in by_name(out)


@pytest.mark.parametrize(
    ("declared", "encoding"), [("GBK", "gbk"), ("UTF-16", "utf-16"), ("utf-8", "utf-8-sig"), ("gb2312", "gbk")]
)
def test_encodings(data, out, declared, encoding):
    text = f'<?xml version="1.0" encoding="{declared}"?>\r\n' + voc_xml("a.jpg", voc_object("猫"))
    put(voc(data, a=None) / "a.xml", text.encode(encoding))
    voc2tfrecord(data, out)
    assert by_name(out)["a.jpg"][TEXT] == ["猫".encode()]


def test_every_bad_file_is_named_in_one_pass_and_no_entity_is_expanded(data, out, tmp_path):
    secret = put(tmp_path / "secret", "leaked")
    contents = {
        "cut": voc_xml("cut.jpg")[:60],
        "entity": f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret.as_uri()}">]>' + voc_xml("entity.jpg", voc_object("&e;")),
        "deep": "<annotation>" + "<a>" * 5000,
        "number": voc_xml("number.jpg", voc_object(box=("1,234", 1, 5, 5))),
    }
    voc(data, **dict.fromkeys(contents))
    for stem, content in contents.items():
        put(data / f"{stem}.xml", content)
    report = voc2tfrecord(data, out)
    assert (report.written, report.refused) == (6, 4)
    assert [finding.message[:5] for finding in found(report, "annotation-unreadable")] == ["line "] * 4


def test_splits_stay_apart_and_share_sorted_ids(data, out):
    devkit(data / "VOC2007", train="d\r\n\r\nb\r\n", val="a\n", test="missing\n", trainval="a\nb\nd\n")
    report = voc2tfrecord(data, out)
    assert series(out) == {"train": ["b.jpg", "d.jpg"], "val": ["a.jpg"]}
    assert [by_name(out)[name][LABEL] for name in ("a.jpg", "b.jpg", "d.jpg")] == [[1], [2], [4]]
    assert report.counts == {"image-missing": 1, "split-missing": 1}
    assert "not in the lists" in report.notes[0] and "c.jpg" in report.notes[0]


@pytest.mark.parametrize(
    ("lists", "options", "expected"),
    [
        ({"Train": "a\n", "Validation": "b\n"}, {}, {"Train": ["a.jpg"], "Validation": ["b.jpg"]}),
        ({"default": "a\n"}, {}, {"default": ["a.jpg"]}),
        ({"x": "a\n", "y": "b\n"}, {}, {"train": ["a.jpg", "b.jpg", "c.jpg", "d.jpg"]}),
        ({"train": "a\n", "dog_val": "a -1\nb  1\nc  0\n"}, {"image_set": "dog_val"}, {"dog_val": ["b.jpg", "c.jpg"]}),
        ({"train": "a\n", "val": "b\n"}, {"name": "voc"}, {"voc_train": ["a.jpg"], "voc_val": ["b.jpg"]}),
    ],
)
def test_which_lists_are_converted(data, out, lists, options, expected):
    voc2tfrecord(devkit(data, **lists), out, **options)
    assert series(out) == expected


def test_an_unknown_list_names_the_known_ones(data, out):
    with pytest.raises(RecordkitError, match="it has train"):
        voc2tfrecord(devkit(data, train="a\n"), out, image_set="val")


def test_keep_empty_keeps_only_what_is_annotated_as_empty(data, out):
    put(voc(data, empty="", emptied=voc_object(box=(5, 5, 5, 5))) / "bare.jpg", jpeg(77))
    report = voc2tfrecord(data, out, keep_empty=True)
    assert {finding.image for finding in report.findings if finding.action == "refused"} == {"emptied.jpg", "bare.jpg"}
    assert audit(out, ignore="no-boxes").ok and audit(out).counts == {"no-boxes": 1}


def test_masks_come_from_the_instance_image(data, out):
    instances = Image.new("L", (64, 48))
    instances.paste(1, (8, 12, 32, 36))
    put(devkit(data, train="a\n") / "SegmentationObject" / "a.png", save(instances, "PNG"))
    voc2tfrecord(data, out, masks=True)
    assert (pixels(by_name(out)["a.jpg"]["image/object/mask"][0]) == pixels(save(instances, "PNG"))).all()


@pytest.mark.parametrize(
    ("images", "annotations", "start", "expected"),
    [
        ("{}/data", "{}/labels", ".", {"train": ["a.jpg"], "val": ["a.jpg"]}),
        ("{}_images", "{}_annotations", ".", {"train": ["a.jpg"], "val": ["a.jpg"]}),
        ("{}", "{}", "val", {"val": ["a.jpg"]}),
        ("{}/images", "{}/annotations/xmls", "train/annotations", {"train": ["a.jpg"]}),
    ],
)
def test_layouts_with_the_same_names_in_each_split(data, out, monkeypatch, images, annotations, start, expected):
    for seed, split in enumerate(("train", "val")):
        put(data / images.format(split) / "a.jpg", jpeg(seed))
        put(data / annotations.format(split) / "a.xml", voc_xml("a.jpg"))
        put(data / split / "annotations/trimaps/a.png", save(Image.new("L", (64, 48)), "PNG"))
    monkeypatch.chdir(data / start)
    assert (voc2tfrecord(".", out).counts, series(out), audit(out).counts) == ({}, expected, {})


def test_a_missing_image_is_not_taken_from_another_split(data, out):
    put(voc(data / "train", sound=1).parent / "test" / "sound0.xml", voc_xml("sound0.jpg"))
    assert voc2tfrecord(data, out).counts == {"image-missing": 1, "split-missing": 1}
