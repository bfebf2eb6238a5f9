"""Hugging Face's `datasets`, with a cache of its own, as the judge of Parquet. conftest.py keeps it offline."""

import tempfile

import datasets


def load(folder):
    with tempfile.TemporaryDirectory() as cache:
        return datasets.load_dataset(str(folder), cache_dir=cache, keep_in_memory=True)


def save(path, columns, features=None):
    """The bytes of images go into the file, as `push_to_hub` writes it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    datasets.Dataset.from_dict(columns, features and datasets.Features(features)).to_parquet(path)
    return path
