import contextlib

import pytest

import recordkit
from tests.support.viewing import finished


@pytest.fixture
def view(tmp_path, monkeypatch):
    """Starts a viewer whose working folder is `tmp_path`, and waits for its audit."""
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as viewers:

        def start(paths, **options):
            viewer = viewers.enter_context(recordkit.view(paths, **{"jobs": 1, **options}))
            finished(viewer.url)
            return viewer

        yield start
