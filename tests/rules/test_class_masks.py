"""Class masks in segmentation shards."""

import shlex

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from recordkit import audit, repair
from recordkit.schemas.images import SEGMENTATION
from tests.support.images import jpeg, save
from tests.support.masks import MASK, ids, png, segmentation
from tests.support.running import cli
from tests.support.shards import example, parsed, payloads, write
from tests.support.sources import put


def shard(folder, *odd):
    return write(folder / "a.tfrecord", [*(segmentation(seed) for seed in range(1, 5)), *odd])


TRIGGERS = {"mask-all-ignored": lambda folder: shard(folder, segmentation(mask=png(ids(255))))}
FAULTS = {
    "value 38": (png(ids(38)), "label-unknown", "value 38"),
    "value 2": (png(ids(2)), "label-unknown", "0 to 1"),
    "RGB": (png(ids(), "RGB"), "mask-invalid", "colour"),
    "palette": (png(ids(), "P"), "mask-invalid", "palette"),
    "1 bit": (png(ids() > 0), "mask-invalid", "1 bit"),
    "16 bits": (png(ids().astype(np.uint16)), "mask-invalid", "16 bits"),
    "JPEG": (save(Image.fromarray(ids(255))), "mask-invalid", "JPEG"),
    "half size": (png(ids(size=(32, 24))), "mask-invalid", "32x24"),
    "cut": (png(ids())[:-20], "mask-invalid", "cannot be decoded"),
    "empty": (b"", "mask-invalid", "empty"),
    "0 and 255": (png(ids(255)), "mask-all-ignored", "only 0 and 255"),
    "a number": (3, "wrong-type", MASK),
    "two": ([png(ids())] * 2, "length-mismatch", MASK),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_mask_is_named_once(tmp_path, name):
    mask, rule, words = FAULTS[name]
    (finding,) = audit(shard(tmp_path, segmentation(mask=mask)), num_classes=2, jobs=1).findings
    assert (finding.rule, finding.record) == (rule, 4) and words in finding.message


def test_a_record_without_its_mask_is_named(tmp_path):
    assert audit(shard(tmp_path, segmentation(more={MASK: None})), jobs=1).counts == {"missing-feature": 1}


@pytest.mark.parametrize(("name", "read_as"), [("1 bit", 255), ("16 bits", 0), ("palette", 38)])
def test_tensorflow_does_misread_the_forms_that_are_refused(name, read_as):
    assert tf.io.decode_png(FAULTS[name][0], channels=1).numpy().max() == read_as


def test_sound_masks_are_quiet(tmp_path):
    with_border = ids()
    with_border[0] = 255
    masks = [png(with_border), png(ids(0)), png(ids(), "LA")]
    path = shard(tmp_path, *(segmentation(10 + seed, mask) for seed, mask in enumerate(masks)))
    report = audit(path, num_classes=2, jobs=1)
    assert not report.findings and report.details["schemas"] == ["segmentation"]
    assert [report.checked[rule] for rule in ("mask-invalid", "label-unknown", "mask-all-ignored")] == [7, 7, 7]


def test_values_that_nothing_judged_are_not_said_to_be_checked(tmp_path):
    path = shard(tmp_path, segmentation(mask=png(ids(38))), segmentation(9, png(ids(), "P")))
    report = audit(path, jobs=1)
    assert "label-unknown" not in report.checked
    assert any("38" in sentence and "--num-classes" in sentence for sentence in report.not_checked)
    fast = audit(path, num_classes=2, fast=True, jobs=1)
    assert fast.counts == {"mask-invalid": 1} and not {"label-unknown", "mask-all-ignored"} & set(fast.checked)
    assert audit(path, num_classes=2, select="label-unknown", jobs=1).counts == {"label-unknown": 1}


def test_repair_leaves_out_the_record_with_a_cut_mask(tmp_path, out):
    path = shard(tmp_path / "in", segmentation(mask=FAULTS["cut"][0]))
    assert repair(path, out, jobs=1).ok
    assert payloads(out / "a.tfrecord") == payloads(path)[:4]


def test_encoding_gives_deeplabs_keys():
    payload = example(segmentation())
    assert parsed(SEGMENTATION.encode(SEGMENTATION.decode(payload).sample, {})) == parsed(payload)


def test_deeplabs_own_shards_are_sound(corpus):
    report = audit(corpus / "tfrecord/deeplab_pqr", num_classes=2, jobs=1)
    assert report.checked["label-unknown"] == 5
    assert not {"mask-invalid", "label-unknown", "mask-all-ignored"} & set(report.counts)


def dataset(folder, *masks):
    for number, mask in enumerate(masks):
        put(folder / f"images/{number}.jpg", jpeg(number))
        put(folder / f"masks/{number}.png", mask)
    return folder


def named(report):
    return [(finding.rule, finding.image) for finding in report.findings]


def test_a_source_may_have_masks_of_any_form(tmp_path):
    colours = np.dstack([ids(200), ids(0), ids(90)])
    masks = [png(ids(), "P"), png(colours), png(ids() > 0), png(ids().astype(np.uint16))]
    assert not audit(dataset(tmp_path, *masks), num_classes=2, jobs=1).findings


def test_a_sources_faulty_masks_are_named(tmp_path):
    masks = [png(ids()), *(FAULTS[name][0] for name in ("half size", "cut", "value 38", "0 and 255"))]
    put(dataset(tmp_path, *masks) / "class_names.txt", "background\nroad\n")
    rules = ["mask-invalid", "mask-invalid", "label-unknown", "mask-all-ignored"]
    assert named(audit(tmp_path, jobs=1)) == [(rule, f"{number}.jpg") for number, rule in enumerate(rules, 1)]


def test_a_source_of_black_and_white_masks_gets_one_warning(tmp_path):
    report = audit(dataset(tmp_path, png(ids(255)), png(ids(255), "RGB"), png(ids(0))), jobs=1)
    assert report.ok and named(report) == [("mask-all-ignored", None)]


def test_the_advised_command_mends_shards_of_palette_masks(tmp_path):
    path = write(tmp_path / "a.tfrecord", [segmentation(seed, png(ids(2), "P")) for seed in range(3)])
    report = audit(path, jobs=1)
    assert report.next_command is None
    cli(*shlex.split(report.diagnoses[0].command)[1:], cwd=tmp_path)
    masks = [tf.io.decode_png(parsed(payload)[MASK][0], 1) for payload in payloads(tmp_path / "converted")]
    assert len(masks) == 3 and all(np.array_equal(mask[..., 0], ids(2)) for mask in masks)


def test_smoothed_edges_are_named(tmp_path):
    soft = save(Image.fromarray(ids(255, (16, 12))).resize((64, 48), Image.Resampling.BILINEAR), "PNG")
    (finding,) = audit(shard(tmp_path, segmentation(mask=soft)), jobs=1).findings
    assert finding.rule == "mask-invalid" and "smoothed edges" in finding.message
    for seed, mask in enumerate([soft, png(ids(255)), png(ids() > 0)]):
        put(tmp_path / f"in/images/{seed}.jpg", jpeg(seed))
        put(tmp_path / f"in/masks/{seed}.png", mask)
    (finding,) = audit(tmp_path / "in", jobs=1).findings
    assert finding.severity == "warning" and "all masks are black and white" in finding.message
