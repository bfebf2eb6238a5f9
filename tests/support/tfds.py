"""Real TensorFlow Datasets as the judge: it builds a small dataset of each kind, and reads any folder."""

import shutil

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

from tests.support import shards

tfds.core.utils.gcs_utils._is_gcs_disabled = True  # Or it looks datasets up in Google's bucket.
tfds.disable_progress_bar()
F = tfds.features


def build(folder, features, splits, name="made"):
    """Have TFDS write the examples of each split into `folder`, in their order."""

    class Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            return tfds.core.DatasetInfo(builder=self, features=features, disable_shuffling=True)

        def _split_generators(self, manager):
            return {split: self._generate_examples(examples) for split, examples in splits.items()}

        def _generate_examples(self, examples):
            yield from enumerate(examples)

    Builder.name = name
    scratch = folder.with_name(folder.name + ".building")
    builder = Builder(data_dir=scratch)
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
    shutil.move(builder.data_dir, folder)
    shutil.rmtree(scratch)
    return folder


def load(folder, split="train"):
    """The examples in order, in NumPy. Steps are stacked with time first, and ragged values are lists of rows."""
    builder = tfds.builder_from_directory(str(folder))
    order = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    return [_plain(example) for example in builder.as_dataset(split=split, read_config=order)]


def _plain(value):
    if isinstance(value, dict):
        return {name: _plain(inner) for name, inner in value.items()}
    if isinstance(value, tf.data.Dataset):
        steps = [_plain(step) for step in value]
        return _stacked(steps) if steps else {}
    return [_plain(row) for row in value] if isinstance(value, tf.RaggedTensor) else value.numpy()


def _stacked(steps):
    if isinstance(steps[0], dict):
        return {name: _stacked([step[name] for step in steps]) for name in steps[0]}
    if any(isinstance(step, list) for step in steps) or len({np.shape(step) for step in steps}) > 1:
        return steps
    return np.array(steps, object if isinstance(steps[0], bytes) else None)


def assert_same(ours, theirs, where=""):
    """Text is `str` in ours and `bytes` in theirs."""
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys(), where
        for name in theirs:
            assert_same(ours[name], theirs[name], f"{where}/{name}")
    elif isinstance(theirs, bytes):
        assert (ours.encode() if isinstance(ours, str) else ours) == theirs, where
    elif isinstance(ours, list) or isinstance(theirs, list) or theirs.dtype == object:
        for mine, other in zip(ours, theirs, strict=True):
            assert_same(mine, other, where)
    else:
        np.testing.assert_array_equal(ours, theirs, where, strict=True)


def edited(folder, copy, change, record=1, split="train"):
    """A copy of a folder in which `change` has edited one record, given as a dict of lists. None means all records."""
    shutil.copytree(folder, copy)
    [path] = copy.glob(f"*-{split}.tfrecord-*")
    payloads = shards.payloads(path)
    for index in range(len(payloads)) if record is None else [record]:
        features = tf.train.Example.FromString(payloads[index]).features.feature
        before, after = shards.parsed(payloads[index]), shards.parsed(payloads[index])
        change(after)
        kept = {key: features[key] for key in after if after[key] == before.get(key)}
        emptied = {key: tf.train.Feature() for key in after if not after[key]}
        payloads[index] = shards.example(after | emptied | kept)
    shards.write(path, payloads)
    return copy


def picture(random, height=48, width=64, channels=3, dtype=np.uint8):
    coarse = random.integers(0, np.iinfo(dtype).max, (height // 4 + 1, width // 4 + 1, channels), dtype)
    return np.ascontiguousarray(coarse.repeat(4, 0).repeat(4, 1)[:height, :width])


def _floats(random, *shape, dtype=np.float32):
    return random.normal(size=shape).astype(dtype)


def _episodes():
    observation = {
        "image": F.Image(shape=(48, 64, 3), encoding_format="jpeg"),
        "wrist": F.Image(shape=(24, 32, 3), encoding_format="png"),
        "depth": F.Image(shape=(24, 32, 1), dtype=np.float32),
        "state": F.Tensor(shape=(5,), dtype=np.float64, encoding="zlib"),
    }
    step = {
        "observation": observation,
        "action": F.Tensor(shape=(7,), dtype=np.float32),
        "reward": np.float32,
        "language_instruction": F.Text(),
        **dict.fromkeys(("is_first", "is_last", "is_terminal"), np.bool_),
    }

    def make(random, number):
        count = 19 if number == 5 else 4
        steps = [
            {
                "observation": {
                    "image": picture(random),
                    "wrist": picture(random, 24, 32),
                    "depth": _floats(random, 24, 32, 1),
                    "state": _floats(random, 5, dtype=np.float64),
                },
                "action": _floats(random, 7),
                "reward": float(index == count - 1),
                "language_instruction": f"pick up block {number}",
                "is_first": index == 0,
                "is_last": index == count - 1,
                "is_terminal": index == count - 1,
            }
            for index in range(count)
        ]
        return {"steps": steps, "episode_metadata": {"file_path": f"{number}.npy", "episode_id": number}}

    return {"steps": F.Dataset(step), "episode_metadata": {"file_path": F.Text(), "episode_id": np.int32}}, make


def _images():
    kinds = {f"{t.__name__}_{c}": (c, t) for t in (np.uint8, np.uint16) for c in (1, 3, 4)}
    features = {key: F.Image(shape=(12, 16, c), dtype=t) for key, (c, t) in kinds.items()} | {
        "depth": F.Image(shape=(12, 16, 1), dtype=np.float32),
        "any_size": F.Image(encoding_format="jpeg"),
        "grey_jpeg": F.Image(shape=(None, None, 1), encoding_format="jpeg"),
        "mask": F.LabeledImage(labels=["sky", "road", "car"]),
    }
    return (
        features,
        lambda random, number: (
            {key: picture(random, 12, 16, *kind) for key, kind in kinds.items()}
            | {
                "depth": _floats(random, 12, 16, 1),
                "any_size": picture(random, 20 + number, 30),
                "grey_jpeg": picture(random, channels=1),
                "mask": picture(random, channels=1) % 3,
            }
        ),
    )


def _tensors():
    features = {
        "matrix": F.Tensor(shape=(2, 3), dtype=np.float32),
        "points": F.Tensor(shape=(None, 3), dtype=np.float32),
        "raw": F.Tensor(shape=(4, 2), dtype=np.float32, encoding="bytes"),
        "zipped": F.Tensor(shape=(None, 8), dtype=np.int16, encoding="zlib"),
        "dynamic": F.Tensor(shape=(None, None, 2), dtype=np.float64, encoding="zlib"),
        "flags": F.Tensor(shape=(3,), dtype=np.bool_, encoding="bytes"),
        "flag": np.bool_,
        "small": np.uint8,
        "huge": np.uint64,
        "half": np.float16,
        "bounded": F.Tensor(shape=(), dtype=np.float32, minimum=0, maximum=1),
        "maybe": F.Tensor(shape=(2,), dtype=np.int64, optional=True),
        "names": F.Tensor(shape=(2,), dtype=np.str_),
        "with/slash": F.Text(),
    }
    return features, lambda random, number: {
        "matrix": _floats(random, 2, 3),
        "points": _floats(random, 9 if number == 5 else 2, 3),
        "raw": _floats(random, 4, 2),
        "zipped": random.integers(0, 9, (40 if number == 5 else 3, 8), np.int16),
        "dynamic": _floats(random, 1 + number % 3, 4, 2, dtype=np.float64),
        "flags": random.random(3) < 0.5,
        "flag": number % 2 == 0,
        "small": 200 + number,
        "huge": np.array(2**64 - 1 - number, np.uint64),
        "half": number / 4,
        "bounded": random.random(),
        "maybe": None if number == 3 else np.array([number, 1]),
        "names": np.array(["a", f"é{number}"], object),
        "with/slash": "" if number == 2 else f"text {number}",
    }


def _sequences():
    features = {
        "tokens": F.Sequence(F.Sequence(np.int32)),
        "deep": F.Sequence(F.Sequence(F.Sequence(F.Tensor(shape=(2,), dtype=np.float32)))),
        "pair": F.Sequence(F.Text(), length=2),
        "parts": F.Sequence({"name": F.Text(), "kind": F.ClassLabel(names=["a", "b"]), "words": F.Sequence(F.Text())}),
        "events": F.Dataset({"cloud": F.Tensor(shape=(None, None), dtype=np.int32, encoding="bytes")}),
    }
    return features, lambda random, number: {
        "tokens": [[1, 2, number], [], [4]][: number % 4],
        "deep": [[[_floats(random, 2)], []], [[_floats(random, 2), _floats(random, 2)]]],
        "pair": ["left", f"right {number}"],
        "parts": [{"name": "x", "kind": "b", "words": ["u", "v"][:count]} for count in range(number % 4)],
        "events": [{"cloud": random.integers(0, 9, (size, 2), np.int32)} for size in (1, 3)],
    }


def _media():
    features = {
        "audio": F.Audio(sample_rate=16000),
        "stereo": F.Audio(shape=(None, 2), dtype=np.int16),
        "video": F.Video(shape=(None, 12, 16, 3)),
        "both": F.Translation(["de", "en"]),
        "some": F.TranslationVariableLanguages(["de", "en", "fr"]),
    }
    return features, lambda random, number: {
        "audio": random.integers(-99, 99, 50 if number == 5 else 20),
        "stereo": random.integers(-99, 99, (10, 2), np.int16),
        "video": [picture(random, 12, 16) for _ in range(2 + number % 2)],
        "both": {"de": f"Satz {number}", "en": f"sentence {number}"},
        "some": {"en": "cat", "fr": ["chat", "chatte"]},
    }


def _detection(box_format="REL_YXYX"):
    thing = {"bbox": F.BBoxFeature(bbox_format=box_format), "label": F.ClassLabel(names=["cat", "dog"])}
    features = {"image": F.Image(encoding_format="jpeg"), "image/filename": F.Text(), "objects": F.Sequence(thing)}
    box = F.BBox(*((0.1, 0.2, 0.5, 0.9) if box_format.startswith("REL") else (8.0, 10.0, 20.0, 30.0)))
    return features, lambda random, number: {
        "image": picture(random),
        "image/filename": f"{number}.jpg",
        "objects": [{"bbox": box, "label": number % 2}],
    }


def _classification():
    features = {"image": F.Image(shape=(48, 64, 3)), "label": F.ClassLabel(names=["cat", "dog"])}
    return features, lambda random, number: {"image": picture(random), "label": number % 2}


KINDS = {
    "episodes": _episodes,
    "images": _images,
    "tensors": _tensors,
    "sequences": _sequences,
    "media": _media,
    "detection": _detection,
    "classification": _classification,
}


def build_kind(folder, kind, *arguments):
    """24 sound examples in train and 4 in val. Example 5 is longer than the others, wherever a length may vary."""
    (features, make), random = KINDS[kind](*arguments), np.random.default_rng(0)
    examples = [make(random, number) for number in range(28)]
    return build(folder, F.FeaturesDict(features), {"train": examples[:24], "val": examples[24:]}, kind)
