import itertools
import os
import pickle
import struct

import numpy as np
import pytest
import torch

from recordkit import RecordkitError, VerificationPairs
from tests.support.images import jpeg, noise, pixels, save
from tests.support.sources import put

IMAGES = [jpeg(0), jpeg(1), save(noise(2), "PNG"), jpeg(3)]
PYTHON_2 = (
    b"\x80\x02](" + b"".join(b"T" + struct.pack("<I", len(image)) + image for image in IMAGES) + b"e](\x88\x89e\x86."
)
ARRAYS = [np.frombuffer(image, np.uint8).copy() for image in IMAGES]
CONTENTS = [
    (IMAGES, [True, False]),
    (ARRAYS, np.array([True, False])),
    ([a[:, None] for a in ARRAYS], [np.True_, np.int64(0)]),
]
FILES = [PYTHON_2, *(pickle.dumps(content, protocol) for content in CONTENTS for protocol in (0, 2, 3, 4, 5))]


@pytest.mark.parametrize("data", FILES, ids=range(len(FILES)))
def test_pairs(tmp_path, data):
    pairs = list(VerificationPairs(put(tmp_path / "lfw.bin", data)))
    assert [same for _, _, same in pairs] == [True, False]
    np.testing.assert_array_equal([image for pair in pairs for image in pair[:2]], [pixels(image) for image in IMAGES])


def test_no_code_is_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    with pytest.raises(RecordkitError, match="mkdir"):
        VerificationPairs(put(tmp_path / "a.bin", pickle.dumps(([Trap(), b""], [True]))))
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    "data",
    [
        pickle.dumps((np.array([1, None]), [])),
        pickle.dumps((IMAGES, [True])),
        b"\x80\x04\x8e" + bytes(5) + b"\1\0\0",
        b"\x80\x02Nr\xff\xff\xff\x7f.",
        b"\x80\x04\x95\x02" + bytes(7) + pickle.dumps(([b"ab", b"cd"], [True]), 3)[2:],
        b"",
    ],
    ids=["objects", "count", "length", "memo", "frame", "empty"],
)
def test_other_content_is_refused(tmp_path, data):
    with pytest.raises(RecordkitError, match=r"a\.bin is refused"):
        VerificationPairs(put(tmp_path / "a.bin", data))


def pairs_of(tmp_path, same):
    return VerificationPairs(put(tmp_path / "a.bin", pickle.dumps(([IMAGES[0]] * 2 * len(same), list(same)))))


def test_accuracy_follows_the_protocol_step_by_step(tmp_path):
    generator = np.random.default_rng(0)
    same = generator.random(203) < 0.5
    first = generator.normal(size=(203, 8))
    second = first * same[:, None] + generator.normal(size=(203, 8))
    units = [rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (first, second)]
    distances, shares, thresholds = np.square(units[0] - units[1]).sum(axis=1), [], []
    for start, stop in itertools.pairwise([0, 21, 42, *range(63, 204, 20)]):  # The first folds take the remainder.
        held = (start <= np.arange(203)) & (np.arange(203) < stop)
        best = max(np.arange(0, 4, 0.01), key=lambda limit, held=held: np.sum(((distances < limit) == same)[~held]))
        shares.append(np.mean(((distances < best) == same)[held]))
        thresholds.append(best)
    result = pairs_of(tmp_path, same).accuracy(torch.tensor(first * 7, requires_grad=True), second)
    assert (result.mean, result.std, result.threshold) == pytest.approx(
        (np.mean(shares), np.std(shares), np.mean(thresholds))
    )
    assert 0.6 < result.mean < 0.95


@pytest.mark.parametrize(
    ("count", "second", "cause"),
    [
        (10, np.ones((20, 4)), r"each of the 10 pairs, but its shape is \(20, 4\)"),
        (10, np.ones((10, 5)), "second has 5"),
        (10, np.full((10, 4), np.nan), "NaN"),
        (10, [np.ones((6, 4)), np.ones((4, 4))], "torch.cat"),
        (9, np.ones((9, 4)), "at least 10 pairs"),
    ],
)
def test_accuracy_refuses_what_it_cannot_judge(tmp_path, count, second, cause):
    with pytest.raises(RecordkitError, match=cause):
        pairs_of(tmp_path, [True] * count).accuracy(np.ones((count, 4)), second)
