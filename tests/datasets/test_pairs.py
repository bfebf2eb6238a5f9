import os
import pickle
import struct

import numpy as np
import pytest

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
