import pickle
import random

import numpy as np
import pytest

from recordkit import BadRecordError, RecordkitError, recordio
from tests.support.images import jpeg, noise, save
from tests.support.packs import MAGIC
from tests.support.running import mxnet


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (b"abcde", "0a23d7ce 05000000 61626364 65000000"),
        (b"abcd" + MAGIC + b"efgh", "0a23d7ce 04000020 61626364 0a23d7ce 04000060 65666768"),
        (MAGIC + MAGIC + b"z", "0a23d7ce 00000020 0a23d7ce 00000040 0a23d7ce 01000060 7a000000"),
        (b"a" + MAGIC, "0a23d7ce 05000000 610a23d7 ce000000"),
    ],
)
def test_records_are_split_at_the_magic_word(tmp_path, payload, expected):
    with recordio.MXRecordIO(tmp_path / "a.rec", "w") as writer:
        writer.write(payload)
    assert (tmp_path / "a.rec").read_bytes() == bytes.fromhex(expected)
    reader = recordio.MXRecordIO(tmp_path / "a.rec", "r")
    assert (reader.read(), reader.read()) == (payload, None)


def test_mxnet_and_recordkit_write_the_same_and_read_each_other(tmp_path):
    generator = random.Random(0)
    records = {
        key: (
            (7, generator.choice([key, 0.5, [1.0], [1.0, 2.5, 3.0]]), key, generator.randrange(2)),
            b"".join(generator.choice([MAGIC, generator.randbytes(generator.randrange(9))]) for _ in range(key % 12)),
        )
        for key in generator.sample(range(5000), 500)
    }
    with recordio.MXIndexedRecordIO(tmp_path / "ours.idx", tmp_path / "ours.rec", "w") as writer:
        for key, (header, body) in records.items():
            writer.write_idx(key, recordio.pack(header, body))
    code = """
        folder, records = given
        writer = mx.recordio.MXIndexedRecordIO(folder + "/theirs.idx", folder + "/theirs.rec", "w")
        for key, (header, body) in records.items():
            writer.write_idx(key, mx.recordio.pack(header, body))
        writer.close()
        reader = mx.recordio.MXIndexedRecordIO(folder + "/ours.idx", folder + "/ours.rec", "r")
        unpacked = {key: mx.recordio.unpack(reader.read_idx(key)) for key in reader.keys}
        result = {key: (h.flag, np.asarray(h.label).tolist(), h.id, h.id2, body) for key, (h, body) in unpacked.items()}
    """
    expected = mxnet(tmp_path, code, (str(tmp_path), records))
    for suffix in ("rec", "idx"):
        assert (tmp_path / f"ours.{suffix}").read_bytes() == (tmp_path / f"theirs.{suffix}").read_bytes()
    reader = pickle.loads(
        pickle.dumps(recordio.MXIndexedRecordIO(tmp_path / "theirs.idx", tmp_path / "theirs.rec", "r"))
    )
    assert reader.keys == list(records)
    for key, (_, body) in records.items():
        header, rest = recordio.unpack(reader.read_idx(key))
        assert (header.flag, np.asarray(header.label).tolist(), header.id, header.id2, rest) == expected[key]
        assert rest == body


def test_images_have_mxnets_pixels_and_channel_order(tmp_path):
    arrays = [np.asarray(noise(1, mode=mode)) for mode in ("RGB", "L", "RGBA")]
    files = [
        jpeg(),
        jpeg(mode="L"),
        jpeg(orientation=6),
        *(save(noise(mode=m), "PNG") for m in ("RGB", "L", "RGBA", "P")),
    ]
    code = """
        arrays, files = given
        header = (0, 1, 2, 0)
        arrays = [np.frombuffer(data, np.uint8).reshape(shape) for data, shape in arrays]
        packed = [mx.recordio.pack_img(header, a, q, f) for a in arrays for q, f in ((95, ".jpg"), (3, ".png"))]
        packed += [mx.recordio.pack(header, data) for data in files]
        result = [(p, [mx.recordio.unpack_img(p, flag)[1].tolist() for flag in (-1, 0, 1)]) for p in packed]
    """
    theirs = mxnet(tmp_path, code, ([(array.tobytes(), array.shape) for array in arrays], files))
    ours = [recordio.pack_img((0, 1, 2, 0), a, q, f) for a in arrays for q, f in ((95, ".jpg"), (3, ".png"))]
    for packed, decoded in theirs:
        for flag, expected in zip((-1, 0, 1), decoded, strict=True):
            np.testing.assert_array_equal(recordio.unpack_img(packed, flag)[1], expected)
    for packed, (_, decoded) in zip(ours, theirs, strict=False):
        np.testing.assert_array_equal(recordio.unpack_img(packed)[1], decoded[0])


def test_misuse_and_damage_are_named(tmp_path):
    with recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "w") as writer:
        writer.write_idx(5, b"abcdefgh")
        with pytest.raises(RecordkitError, match="not open for reading"):
            writer.read()
    (tmp_path / "a.rec").write_bytes((tmp_path / "a.rec").read_bytes()[:-3])
    with pytest.raises(BadRecordError, match=r"key 5, offset 0.*3 bytes short"):
        recordio.MXIndexedRecordIO(tmp_path / "a.idx", tmp_path / "a.rec", "r").read_idx(5)
