"""The target pairs."""

import pickle

import pytest

from recordkit import RecordkitError, VerificationPairs, convert
from tests.support import packs
from tests.support.images import jpeg
from tests.support.running import mxnet


def faces(folder, identities, each):
    records = [(key, key // each, jpeg(key, (16, 16))) for key in range(identities * each)]
    return packs.write(folder, records), {image: label for _, label, image in records}


@pytest.mark.parametrize(
    ("identities", "each", "wanted", "count"), [(12, 4, 6000, 140), (2, 9, 6000, 140), (40, 3, 45, 40)]
)
def test_ten_balanced_folds_of_distinct_pairs(tmp_path, identities, each, wanted, count):
    source, identity = faces(tmp_path / "in", identities, each)
    convert(source, tmp_path / "a.bin", to="pairs", pairs=wanted, jobs=1)
    images, same = pickle.loads((tmp_path / "a.bin").read_bytes())
    pairs = list(zip(images[::2], images[1::2], strict=True))
    assert same == ([True] * (count // 20) + [False] * (count // 20)) * 10
    assert [identity[first] == identity[second] for first, second in pairs] == same
    assert len({frozenset(pair) for pair in pairs if pair[0] != pair[1]}) == count
    assert len(VerificationPairs(tmp_path / "a.bin")) == count


def test_the_seed_decides_and_mxnet_decodes_as_insightface_does(tmp_path):
    source, _ = faces(tmp_path / "in", 6, 3)
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        convert(source, tmp_path / name, to="pairs", seed=seed, jobs=1)
    first, again, other = ((tmp_path / name / "train.bin").read_bytes() for name in "abc")
    assert first == again != other
    code = "bins, same = pickle.loads(given); result = [mx.image.imdecode(b).shape for b in bins], len(same)"
    assert mxnet(tmp_path, code, first) == ([(16, 16, 3)] * 40, 20)


def test_copies_make_no_pair_and_too_few_images_are_refused(tmp_path, out):
    source = packs.write(tmp_path / "in", [(key, key % 2, jpeg(key % 4)) for key in range(40)])
    with pytest.raises(RecordkitError, match="10 folds need"):
        convert(source, out, to="pairs", jobs=1)
    assert not out.exists()


def test_somebody_elses_file_is_never_replaced(tmp_path):
    source, _ = faces(tmp_path / "in", 6, 3)
    (tmp_path / "lfw.bin").write_bytes(b"mine")
    with pytest.raises(RecordkitError, match="not replaced"):
        convert(source, tmp_path / "lfw.bin", to="pairs", overwrite=True, jobs=1)
    assert (tmp_path / "lfw.bin").read_bytes() == b"mine"


def test_the_name_of_the_output_chooses_this_target_and_another_file_name_gets_a_note(tmp_path):
    faces = packs.write(tmp_path / "faces", packs.plain([number // 3 for number in range(60)]))
    convert(faces, tmp_path / "test.bin", jobs=1)
    assert (tmp_path / "test.bin").is_file()
    assert any("is a folder" in note for note in convert(faces, tmp_path / "test.zip", jobs=1).notes)
