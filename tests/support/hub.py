"""Hugging Face's `datasets`, offline and with a cache of its own, as the judge of Parquet."""

import os
import tempfile

os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_DATASETS_DISABLE_PROGRESS_BARS": "1"}

import datasets


def load(folder):
    with tempfile.TemporaryDirectory() as cache:
        return datasets.load_dataset(str(folder), cache_dir=cache, keep_in_memory=True)


def save(path, columns, features=None):
    """The bytes of images go into the file, as `push_to_hub` writes it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    datasets.Dataset.from_dict(columns, features and datasets.Features(features)).to_parquet(path)
    return path
