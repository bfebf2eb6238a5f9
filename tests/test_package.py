import json
import pkgutil

import recordkit
from tests.support.running import TESTDATA, cli, python


def test_import_loads_no_framework_and_no_submodule_hides_a_name():
    loaded = python("import sys, recordkit; recordkit.audit; recordkit.tensorflow; print(*sys.modules)").split()
    assert not {"torch", "tensorflow", "cv2", "ray", "fsspec", "rich", "jinja2"} & set(loaded)
    assert not {module.name for module in pkgutil.iter_modules(recordkit.__path__)} & set(recordkit.__all__)
    assert all(getattr(recordkit, name).__name__ == name for name in recordkit.__all__)


def test_a_missing_extra_names_its_install_command():
    code = """
        import sys
        sys.modules["torch"] = None
        try:
            from recordkit import MXRecordDataset
        except ImportError as error:
            print(error)
    """
    assert "pip install torch" in python(code)


def test_output_of_format_version_1_still_opens():
    assert recordkit.audit(TESTDATA / "v1" / "shards").counts == {}
    assert len(recordkit.TFRecordStream(TESTDATA / "v1" / "shards")) == 23
    assert recordkit.MXRecordDataset(TESTDATA / "v1" / "pack").labels.tolist() == [0, 0, 1, 1, 2, 3]


def test_reports_keep_every_key_of_version_1():
    old = json.loads((TESTDATA / "v1" / "audit.json").read_text())
    new = json.loads(cli("audit", "faulty", "--format", "json", status=1, cwd=TESTDATA).stdout)
    assert (new["version"], new["counts"]) == (1, old["counts"])
    assert set(old) <= set(new)
    for before, after in zip(old["findings"], new["findings"], strict=True):
        assert (before | {"message": ""}).items() <= (after | {"message": ""}).items()
