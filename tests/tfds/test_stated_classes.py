"""What a TFDS folder states of its classes and shapes, where other features meet it."""

import numpy as np
import pytest

import recordkit
from recordkit.core.errors import UsageError
from tests.support import hub
from tests.support.running import found
from tests.support.tfds import F, build


def sounds(folder, names):
    features = F.FeaturesDict({"spectrum": F.Tensor(shape=(2, 3), dtype=np.int64), "word": F.ClassLabel(names=names)})
    examples = [{"spectrum": np.full((2, 3), number), "word": number} for number in range(2)]
    return build(folder, features, {"train": examples})


def test_the_names_of_a_label_that_belongs_to_no_image(tmp_path, out):
    first, swapped = sounds(tmp_path / "a", ["yes", "no"]), sounds(tmp_path / "b", ["no", "yes"])
    with pytest.raises(UsageError, match="the ids in 'word' other names"):
        recordkit.convert([first, swapped], out)
    assert not recordkit.diff(first, swapped, html=tmp_path / "changes.html").ok
    report = recordkit.convert(first, out, to="parquet")
    assert hub.load(out)["train"].features["word"].names == ["yes", "no"]
    assert any(note.endswith("flat lists or undecoded bytes: spectrum.") for note in report.notes)


def test_skew_names_its_classes_so_that_a_baseline_survives_resharding(tmp_path, out):
    def examples(label):
        return [{"image": np.full((8, 8, 3), 50 * label + n, np.uint8), "label": label} for n in range(40)]

    features = F.FeaturesDict({"image": F.Image(), "label": F.ClassLabel(names=["cat", "dog", "fox"])})
    folder = build(tmp_path / "pets", features, {"train": examples(0) + examples(1), "val": examples(0) + examples(2)})
    recordkit.convert(folder, out, shards=2)
    before, after = (found(recordkit.audit(path), "split-skew") for path in (folder, out))
    assert [finding.message.split()[1] for finding in before] == ["'dog'", "'fox'"]
    assert [finding.fingerprint for finding in before] == [finding.fingerprint for finding in after]
