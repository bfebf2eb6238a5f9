"""Class masks in the forms in which people save them, and their connected regions."""

from io import BytesIO

import cv2
import numpy as np
import pytest
from PIL import Image

from recordkit.images.class_masks import read_class_mask
from recordkit.images.index_table import IndexTable, class_ids
from recordkit.images.probe import ImageError
from recordkit.images.regions import regions

IDS = np.kron(np.array([[0, 1, 1], [2, 0, 255]], np.uint8), np.ones((16, 16), np.uint8))
BINARY = (IDS == 1).astype(np.uint8)
VOC = {0: (0, 0, 0), 1: (128, 0, 0), 2: (0, 128, 0), 255: (224, 224, 192)}


def saved(pixels, form="PNG", palette=None, **options):
    image, output = Image.fromarray(pixels), BytesIO()
    if palette:
        image.putpalette([channel for index in range(256) for channel in palette.get(index, (0, 0, 0))])
    image.save(output, form, **options)
    return output.getvalue()


def painted(ids, colours):
    return np.array([colours.get(index, (0, 0, 0)) for index in range(256)], np.uint8)[ids]


def converted(*files, stated=None):
    masks = [read_class_mask(data) for data in files]
    table = IndexTable.of([mask.contents() for mask in masks], stated)
    return [table.apply(mask) for mask in masks]


@pytest.mark.parametrize(
    ("data", "kind", "expected"),
    [
        (saved(IDS), "grey", IDS),
        (saved(IDS, "TIFF"), "grey", IDS),
        (saved(IDS, palette=VOC), "palette", IDS),
        (saved(painted(IDS, VOC)), "colour", IDS),
        (saved(np.dstack([IDS] * 3)), "colour", IDS),
        (saved(IDS.astype(np.uint16)), "16-bit", IDS),
        (saved(BINARY.astype(bool)), "1-bit", BINARY),
        (saved(BINARY * 255), "grey", BINARY),
        (saved(np.dstack([BINARY * 255] * 3)), "colour", BINARY),
        (saved(BINARY * 255, "JPEG", quality=60), "jpeg", BINARY),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_form_becomes_the_same_indexes(data, kind, expected):
    assert read_class_mask(data).kind == kind
    (indexes,) = converted(data)
    assert indexes.dtype == np.uint8
    assert np.array_equal(indexes, expected)


def smoothed(levels):
    return np.asarray(Image.fromarray(levels).resize((192, 128), Image.Resampling.BILINEAR))


def test_smoothed_black_and_white_masks_are_cut_at_half_white():
    soft = smoothed(BINARY * 255)
    faint = np.zeros_like(soft)
    faint[5, 5:8] = 40, 180, 40  # An object so small that it never reaches white.
    results = converted(saved(soft), saved(np.dstack([soft] * 3)), saved(faint), saved(BINARY * 255))
    for result, expected in zip(results, [soft >= 128, soft >= 128, faint >= 128, BINARY], strict=True):
        assert np.array_equal(result, expected)


def test_smoothed_edges_beside_classes_are_refused():
    disc = np.hypot(*np.ogrid[-16:16, -24:24])
    three_levels = np.select([disc < 7, disc < 14], [255, 128]).astype(np.uint8)
    for files in ([saved(smoothed(BINARY * 255)), saved(IDS)], [saved(smoothed(three_levels))]):
        with pytest.raises(ImageError, match="smoothed edges"):
            converted(*files)


def test_thin_classes_and_many_classes_are_no_smoothing():
    lines = np.zeros((64, 64), np.uint8)
    lines[0], lines[10], lines[20], lines[30] = 255, 1, 2, 3
    outlined = BINARY * 255
    outlined[16, 16:] = 128
    many = np.kron(np.arange(256, dtype=np.uint8).reshape(16, 16), np.ones((6, 6), np.uint8))
    speckled = np.random.default_rng(0).integers(0, 256, (32, 32), np.uint8)
    specks = np.full((24, 24), 255, np.uint8)
    specks[5, 5], specks[9, 9], specks[14, 3] = 101, 144, 162
    for ids in (lines, outlined, many, speckled, specks):
        assert np.array_equal(converted(saved(ids))[0], ids)


def test_no_colour_but_black_is_the_background():
    assert np.array_equal(converted(saved(painted(BINARY, {0: (0, 255, 0), 1: (255, 0, 0)})))[0], BINARY + 1)


def test_255_stays_ignored_where_other_masks_have_classes():
    assert np.array_equal(converted(saved(BINARY * 255), saved(IDS))[0], BINARY * 255)


def test_a_colour_has_one_index_in_all_masks():
    blue, red = {1: (0, 0, 255)}, {1: (255, 0, 0)}
    for form in (lambda colours: saved(painted(BINARY, colours)), lambda colours: saved(BINARY, palette=colours)):
        swapped = saved(1 - BINARY, palette={0: (255, 0, 0)})
        first, second, third = converted(form(blue), form(red), swapped)
        assert (first.tolist(), second.tolist(), third.tolist()) == (BINARY.tolist(), *[(BINARY * 2).tolist()] * 2)


def test_stated_colours_decide_and_another_is_refused():
    data = saved(painted(BINARY, {1: (9, 8, 7)}))
    assert np.array_equal(converted(data, stated={0: 0, 0x090807: 5})[0], BINARY * 5)
    with pytest.raises(ImageError, match="#090807"):
        converted(data, stated={0: 0, 1: 1})


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (saved(IDS % 255, "JPEG"), "JPEG"),
        (saved(IDS.astype(np.uint16) * 2), "510"),
        (saved(painted(IDS, VOC)), "colour #"),
        (saved(np.random.default_rng(0).integers(0, 255, (30, 30, 3), np.uint8)), "too many"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_holds_no_class_ids_is_refused(data, cause):
    with pytest.raises(ImageError, match=cause):
        class_ids(read_class_mask(data))


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2), (23, 31), (60, 40)])
def test_regions_are_those_of_opencv(shape):
    for seed in range(5):
        ids = np.random.default_rng(seed).choice(np.array([0, 1, 1, 2, 255], np.uint8), shape)
        expected = set()
        for label in (1, 2):
            count, numbered, facts, _ = cv2.connectedComponentsWithStats((ids == label).astype(np.uint8))
            for number in range(1, count):
                x, y, width, height, area = facts[number].tolist()
                expected.add((label, (x, y, x + width, y + height), area, (numbered == number).tobytes()))
        assert {(*region[:3], region.draw(shape[::-1]).tobytes()) for region in regions(ids)} == expected
