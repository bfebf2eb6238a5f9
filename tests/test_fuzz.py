"""The fuzzer's targets, on a fixed set of mutations."""

import random

import pytest

from scripts.fuzz.catalog import targets

TOKENS = [b"", b"\0", b"\xff\xff\xff\xff", b"-1", b"1e999", b"null", b"[]", b"{}", b'""', b"\n", b"9" * 30, b"nan"]


@pytest.fixture(autouse=True)
def as_the_fuzzer_runs(monkeypatch):
    monkeypatch.setenv("RECORDKIT_MAX_PIXELS", "1000000")
    monkeypatch.setattr("recordkit.storage.sync", lambda paths: None)


def in_bytes(data, generator):
    start = generator.randrange(len(data) + 1)
    return data[:start] + generator.choice([*TOKENS, generator.randbytes(1)]) + data[start + generator.randrange(4) :]


@pytest.mark.parametrize("name", targets())
def test_no_input_crashes_a_parser(name):
    target, generator = targets()[name], random.Random(name)
    for _ in range(40):
        data = generator.choice(target.seeds)
        for _ in range(generator.randint(1, 3)):
            data = (target.mutate if target.mutate and generator.random() < 0.8 else in_bytes)(data, generator)
        assert target.run(data) is None
