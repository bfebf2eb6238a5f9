"""What a TFDS folder states of its classes and shapes, where other features meet it."""

import numpy as np

import recordkit
from tests.support.running import found
from tests.support.tfds import F, build


def test_skew_names_its_classes_so_that_a_baseline_survives_resharding(tmp_path, out):
    def examples(label):
        return [{"image": np.full((8, 8, 3), 50 * label + n, np.uint8), "label": label} for n in range(40)]

    features = F.FeaturesDict({"image": F.Image(), "label": F.ClassLabel(names=["cat", "dog", "fox"])})
    folder = build(tmp_path / "pets", features, {"train": examples(0) + examples(1), "val": examples(0) + examples(2)})
    recordkit.convert(folder, out, shards=2)
    before, after = (found(recordkit.audit(path), "split-skew") for path in (folder, out))
    assert [finding.message.split()[1] for finding in before] == ["'dog'", "'fox'"]
    assert [finding.fingerprint for finding in before] == [finding.fingerprint for finding in after]
