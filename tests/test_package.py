import pkgutil

import recordkit
from tests.support.running import TESTDATA, python


def test_import_loads_no_framework_and_no_submodule_hides_a_name():
    loaded = python("import sys, recordkit; recordkit.audit; recordkit.tensorflow; print(*sys.modules)").split()
    assert not {"torch", "tensorflow", "cv2", "ray", "fsspec", "rich", "jinja2"} & set(loaded)
    assert not {module.name for module in pkgutil.iter_modules(recordkit.__path__)} & set(recordkit.__all__)
    assert all(getattr(recordkit, name).__name__ == name for name in recordkit.__all__)


def test_an_audit_of_shards_does_not_wait_for_the_readers_of_datasets():
    loaded = python(
        f"import sys, recordkit; recordkit.audit({str(TESTDATA / 'faulty')!r}); print(*sys.modules)"
    ).split()
    assert "recordkit.engine.audit" in loaded and "recordkit.sources.catalog" not in loaded


def test_a_missing_extra_names_its_install_command():
    code = """
        import sys
        sys.modules["torch"] = None
        try:
            from recordkit import BatchLoader
        except ImportError as error:
            print(error)
    """
    assert "pip install torch" in python(code)
