"""The fuzzer's targets, on a fixed set of mutations."""

import random

import pytest

from scripts.fuzz.catalog import targets

TOKENS = [b"", b"\0", b"\xff\xff\xff\xff", b"-1", b"1e999", b"null", b"[]", b"{}", b'""', b"\n", b"9" * 30, b"nan"]


@pytest.mark.parametrize("name", targets())
def test_no_input_crashes_a_parser(name, monkeypatch):
    monkeypatch.setenv("RECORDKIT_MAX_PIXELS", "1000000")
    target, seeds = targets()[name]
    generator = random.Random(name)
    for _ in range(150):
        data = bytearray(generator.choice(seeds))
        for _ in range(generator.randint(1, 3)):
            start = generator.randrange(len(data) + 1)
            data[start : start + generator.randrange(4)] = generator.choice([*TOKENS, generator.randbytes(1)])
        assert target(bytes(data)) is None
