import pickle

import numpy as np

from recordkit import MXRecordDataset, TFRecordDataset
from tests.support.running import TESTDATA, python

SOURCES = [
    (MXRecordDataset, "mxnet/faces", {}),
    (MXRecordDataset, "mxnet/plain", {"target": "vector"}),
    (MXRecordDataset, "mxnet/detection", {}),
    (TFRecordDataset, "tensorflow/shapes.tfrecord", {"keep_area": True, "keep_crowd": True}),
]


def test_map_style_datasets_give_the_same_values_in_numpy(tmp_path):
    code = """
        import pickle, sys
        sys.modules["torch"] = None
        items = [kind(f"{sys.argv[2]}/{path}", on_error="substitute", **options)[1]
                 for kind, path, options in pickle.load(open(sys.argv[1], "rb"))]
        pickle.dump(items, open(sys.argv[1], "wb"))
        import recordkit
        for use in (lambda: recordkit.TFRecordStream, lambda: recordkit.MXRecordDataset("any", decode="tensor")):
            try:
                use()
            except ImportError as error:
                print(error)
    """
    (exchange := tmp_path / "exchange").write_bytes(pickle.dumps(SOURCES))
    assert python(code, exchange, TESTDATA).count("pip install torch") == 2
    for (kind, path, options), (image, target) in zip(SOURCES, pickle.loads(exchange.read_bytes()), strict=True):
        usual_image, usual = kind(TESTDATA / path, decode="numpy", **options)[1]
        np.testing.assert_array_equal(image, usual_image, strict=True)
        pairs = [(target[key], usual[key]) for key in usual] if isinstance(usual, dict) else [(target, usual)]
        for ours, theirs in pairs:
            assert isinstance(ours, np.ndarray | int)
            np.testing.assert_array_equal(ours, np.asarray(theirs), strict=True)
