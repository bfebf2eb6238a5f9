import functools

import pytest

from tests.support.tfds import build_kind


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """`built("episodes")` is the folder that real TFDS wrote for one of `KINDS`. No test may change it."""
    return functools.cache(lambda kind, *more: build_kind(tmp_path_factory.mktemp("tfds") / kind, kind, *more))
