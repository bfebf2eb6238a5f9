"""Copies that were saved anew are found, and pictures that only look alike are not."""

from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from recordkit import audit
from recordkit.engine.copies import first_copies, unwanted_copies
from recordkit.images import search
from recordkit.parallel import Runner
from recordkit.sources.dataset import ReadOptions
from recordkit.sources.gathering import gather
from tests.support import packs
from tests.support.images import noise, save
from tests.support.running import found
from tests.support.shards import detection, write
from tests.support.sources import put


def photo(seed, size=(430, 325)):
    """Soft colours and some hard edges. Neither side is a whole number of JPEG's blocks."""
    image, random = noise(seed, (9, 7)).resize(size, Image.Resampling.BICUBIC), np.random.default_rng(seed)
    for x, y, *color in random.integers(0, 256, (12, 5)).tolist():
        ImageDraw.Draw(image).ellipse((x, y, x + 50, y + 30), tuple(color))
    return image


def frame(shape, color="black", spot=(300, 60)):
    """One scene with an object of 16 pixels."""
    image = photo(0)
    getattr(ImageDraw.Draw(image), shape)((*spot, spot[0] + 16, spot[1] + 16), color)
    return image


def pack_of(folder, images, name="train", labels=None):
    return packs.write(folder, [(key, labels[key] if labels else 0, data) for key, data in enumerate(images)], name)


def pairs(path, rule="near-duplicate", **options):
    report = audit(path, near_duplicates=True, **{"jobs": 1} | options)
    return sorted((finding.record, finding.other.record) for finding in found(report, rule))


COPIES = {
    "quality 40": lambda image: save(image, quality=40),
    "PNG": lambda image: save(image, "PNG"),
    "WebP": lambda image: save(image, "WEBP"),
    "halved": lambda image: save(image.resize((215, 162))),
    "stretched": lambda image: save(image.resize((300, 400))),
    "greyed": lambda image: save(image.convert("L")),
    "brightened": lambda image: save(ImageEnhance.Brightness(image).enhance(1.3)),
    "darkened": lambda image: save(ImageEnhance.Brightness(image).enhance(0.7)),
    "with a comment": lambda image: save(image, quality=95, comment="mine"),
}


def near_copy(folder):
    pack_of(folder, [save(photo(0)), save(photo(0), quality=40)])
    return {"near_duplicates": True}


TRIGGERS = {"near-duplicate": near_copy}


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_is_found_and_names_its_original(tmp_path, kind):
    images = [*(save(photo(seed), quality=95) for seed in range(3)), COPIES[kind](photo(1))]
    assert pairs(pack_of(tmp_path, images)) == [(3, 1)]


def test_all_copies_of_one_picture_lead_to_the_first(tmp_path):
    images = [copy(photo(1)) for copy in COPIES.values()]
    assert pairs(pack_of(tmp_path, images), jobs=2) == [(key, 0) for key in range(1, len(images))]


def test_frames_of_a_fixed_camera_are_no_copies_but_a_copy_of_one_is(tmp_path):
    frames = [photo(0), frame("rectangle"), frame("ellipse"), frame("rectangle", spot=(306, 60))]
    frames += [frame("rectangle", (200, 40, 40)), frame("rectangle", (0, 150, 0))]  # Of one brightness.
    images = [*(save(image, quality=95) for image in frames), COPIES["quality 40"](frames[2])]
    assert pairs(pack_of(tmp_path, images)) == [(6, 2)]


def test_objects_of_two_shades_on_a_plain_ground_differ(tmp_path):
    images = [Image.new("RGB", (200, 200), "grey") for _ in range(3)]
    for image, color in zip(images, ("black", (50, 50, 50), "yellow"), strict=True):
        ImageDraw.Draw(image).rectangle((50, 50, 90, 90), color)
    assert pairs(pack_of(tmp_path, [save(image) for image in images])) == []


def test_a_copy_of_a_rotated_photo_is_found_either_way_up(tmp_path):
    tagged = save(photo(0), orientation=6, quality=95)
    upright = save(ImageOps.exif_transpose(Image.open(BytesIO(tagged))))
    assert pairs(pack_of(tmp_path, [tagged, upright, save(photo(0))])) == [(1, 0), (2, 0)]


def test_without_the_option_the_report_says_that_it_did_not_look(tmp_path):
    near_copy(tmp_path)
    report = audit(tmp_path, jobs=1)
    assert not report.counts and "near-duplicate" not in report.checked
    assert "--near-duplicates" in " ".join(report.not_checked)
    assert pairs(tmp_path, fast=True) == [(1, 0)]


def test_exact_copies_and_blank_and_broken_images_are_left_to_their_own_rules(tmp_path):
    blanks = [save(Image.new("RGB", (64, 64), (shade,) * 3)) for shade in (0, 1)]
    pack_of(tmp_path, [b"none", save(photo(0)), save(photo(0)), save(photo(0))[:5000], *blanks, save(photo(0), "PNG")])
    report = audit(tmp_path, near_duplicates=True, jobs=1)
    assert report.counts == {"image-undecodable": 2, "duplicate-image": 1, "image-blank": 2, "near-duplicate": 1}
    assert report.checked["near-duplicate"] == 3


def test_a_near_copy_leaks_from_compressed_shards_too(tmp_path):
    size = (64, 48)
    write(tmp_path / "train.record", [detection(n, image=save(photo(n).resize(size))) for n in range(3)], "GZIP")
    write(tmp_path / "val.record", [detection(9, image=save(photo(2).resize(size), quality=90))])
    (leak,) = audit(tmp_path, near_duplicates=True, jobs=1).findings
    assert (leak.rule, leak.record, leak.other.record) == ("split-leak", 0, 2) and "near copy" in leak.message


def test_a_near_copy_in_another_class_folder_conflicts(tmp_path):
    put(tmp_path / "cat/1.jpg", save(photo(0)))
    put(tmp_path / "cat/2.jpg", save(photo(1)))
    put(tmp_path / "dog/3.png", COPIES["PNG"](photo(1)))
    (finding,) = found(audit(tmp_path, near_duplicates=True, jobs=1), "conflicting-duplicate")
    assert (finding.image, finding.other.image) == ("dog/3.png", "cat/2.jpg")
    assert "'cat'" in finding.message and "'dog'" in finding.message


def test_jobs_are_told_what_belongs_together_and_what_to_drop(tmp_path):
    images = [b"none", save(photo(0)), save(photo(1)), COPIES["halved"](photo(0)), save(photo(1)), save(photo(2))]
    with Runner(1) as runner:
        inputs = gather(pack_of(tmp_path, images, labels=[0, 0, 0, 0, 1, 1]), runner, ReadOptions())
        assert first_copies(inputs.parts(), runner) == [0, 1, 2, 1, 2, 5]
        dropped = [(finding.record, finding.rule) for finding in unwanted_copies(inputs, runner, near=True)]
    assert dropped == [(2, "conflicting-duplicate"), (3, "near-duplicate"), (4, "conflicting-duplicate")]


@pytest.mark.parametrize("are_alike", [False, True])
def test_the_search_finds_copies_across_many_leaves_with_few_pairs(are_alike):
    random, count = np.random.default_rng(0), 4000
    thumbnails = random.integers(40, 200, (count, 32, 32))
    if are_alike:
        thumbnails[:, 4:] = thumbnails[0, 4:]
    copies = thumbnails[:200] + random.integers(-2, 3, (200, 32, 32))
    copies[100:] = copies[100:] * 1.2
    everything = np.concatenate([thumbnails, copies]).astype(np.uint8)
    likely = search.likely_pairs(everything, np.ones(len(everything), np.uint32)).tolist()
    assert sum([row, count + row] in likely for row in range(200)) >= 198 and len(likely) < count


def test_raw_pixels_are_compared_too(tmp_path):
    images = [photo(0), photo(1), photo(0), photo(1).resize((215, 162)), Image.new("RGB", (9, 9))]
    size = lambda image: {"image/height": image.height, "image/width": image.width, "image/channels": 3}  # noqa: E731
    more = {"image/format": "raw", "image/class/label": 0}
    write(tmp_path / "a.record", [{"image/encoded": image.tobytes()} | size(image) | more for image in images])
    report = audit(tmp_path, near_duplicates=True, jobs=1)
    expected = {("duplicate-image", 2), ("near-duplicate", 3), ("image-blank", 4)}
    assert {(finding.rule, finding.record) for finding in report.findings} == expected
