import shutil

from tests.support import packs
from tests.support.running import TESTDATA, cli, python
from tests.support.shards import sound, write
from tests.support.sources import put


def test_a_shards_index_is_the_tfrecord_packages(tmp_path):
    path = write(tmp_path / "a.tfrecord", sound())
    # In a process of its own, since its generated protobuf code clashes with TensorFlow's.
    code = "import sys; from tfrecord.tools.tfrecord2idx import create_index; create_index(*sys.argv[1:])"
    python(code, path, tmp_path / "theirs.txt")
    cli("index", tmp_path)
    assert (tmp_path / "a.tfindex").read_bytes() == (tmp_path / "theirs.txt").read_bytes()
    assert "--overwrite" in cli("index", tmp_path, status=2).stderr


def test_an_idx_is_rebuilt_from_the_header_ids(tmp_path):
    shutil.copy(TESTDATA / "mxnet/faces/train.rec", tmp_path)
    cli("index", tmp_path / "train.rec")
    assert (tmp_path / "train.idx").read_bytes() == (TESTDATA / "mxnet/faces/train.idx").read_bytes()


def test_repeated_ids_give_keys_by_position(tmp_path):
    assert "count from 0" in cli("index", packs.write(tmp_path, [(0, 1, b"x")] * 3, index=False)).stdout
    assert (tmp_path / "train.idx").read_text() == "0\t0\n1\t36\n2\t72\n"


def test_a_damaged_shard_gets_no_index(tmp_path):
    path = write(tmp_path / "a.tfrecord", sound())
    assert "truncated-file" in cli("index", put(path, path.read_bytes()[:-1]), status=1).stdout
    assert not (tmp_path / "a.tfindex").exists()


def test_an_insightface_pack_without_ids_keeps_its_layout(tmp_path):
    expected = packs.write(tmp_path / "a", packs.insightface()).with_suffix(".idx").read_text()
    cli("index", packs.write(tmp_path / "b", [(0, *rest) for _, *rest in packs.insightface()], index=False))
    assert (tmp_path / "b/train.idx").read_text() == expected
