"""StepDataset beside the episodes that real TensorFlow Datasets reads."""

import json
import os
import pickle
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, default_collate

from recordkit import BadRecordError, BatchLoader, Mixture, RecordkitError, StepDataset
from tests.support import shards
from tests.support.running import ROOT, python
from tests.support.servers import S3Server
from tests.support.tfds import F, assert_same, build, edited, load, picture

CAMERA = "observation/image"


def flat(nested, prefix=""):
    leaves = {}
    for key, value in nested.items():
        leaves |= flat(value, f"{prefix}{key}/") if isinstance(value, dict) else {prefix + key: value}
    return leaves


def steps_of(examples):
    for number, example in enumerate(examples):
        steps, outside = flat(example["steps"]), flat({k: v for k, v in example.items() if k != "steps"})
        for step in range(len(steps.get("action", ()))):
            place = {"episode_index": np.int64(number), "frame_index": np.int64(step)}
            yield {key: values[step] for key, values in steps.items()} | outside | place


@pytest.fixture(scope="module")
def folder(built):
    return built("episodes")


@pytest.fixture(scope="module")
def episodes(folder):
    return load(folder)


def test_steps_are_those_of_tfds(folder, episodes):
    for ours, theirs in zip(StepDataset(folder), steps_of(episodes), strict=True):
        assert_same(ours, theirs)
    sliced = StepDataset(folder, split="train[5:7]+val[:1]")
    for ours, theirs in zip(sliced, steps_of(load(folder, "train[5:7]+val[:1]")), strict=True):
        assert_same(ours, theirs)
    assert sliced[0]["language_instruction"] == "pick up block 5"


def test_every_kind_of_feature_in_and_beside_the_steps(tmp_path):
    random = np.random.default_rng(0)
    kinds = {
        "action": (np.float32, random.random),
        "depth": (F.Tensor(shape=(40, 40), dtype=np.float32), lambda: random.random((40, 40), np.float32)),
        "counts": (F.Tensor(shape=(2000,), dtype=np.int32), lambda: random.integers(-999, 999, 2000, np.int32)),
        "raw": (F.Tensor(shape=(999,), dtype=np.float64, encoding="bytes"), lambda: random.random(999)),
        "cloud": (
            F.Tensor(shape=(None, None), dtype=np.float64, encoding="zlib"),
            lambda: random.random(random.integers(1, 4, 2)),
        ),
        "tokens": (F.Sequence(np.int32), lambda: list(range(random.integers(3)))),
        "views": (F.Sequence(F.Image(shape=(8, 8, 3))), lambda: [picture(random, 8, 8)] * random.integers(1, 3)),
        "names": (F.Tensor(shape=(2,), dtype=np.str_), lambda: np.array(["a", str(random.random())], object)),
        "blob": (np.str_, lambda: random.bytes(5) + b"\0"),
        "grey": (F.Image(shape=(None, None, 1), dtype=np.uint16), lambda: picture(random, 9, 8, 1, np.uint16)),
    }

    def values():
        return {key: make() for key, (_, make) in kinds.items()}

    features = {key: feature for key, (feature, _) in kinds.items()}
    examples = [{"steps": [values() for _ in range(count)], "goal": values()} for count in (3, 0, 1, 2)]
    folder = build(
        tmp_path / "all", F.FeaturesDict({"steps": F.Dataset(features), "goal": features}), {"train": examples}
    )
    expected = list(steps_of(load(folder)))
    for transform in (None, lambda episode: episode):
        for ours, theirs in zip(StepDataset(folder, episode_transform=transform), expected, strict=True):
            assert_same(ours, theirs)
    window = StepDataset(folder, windows=dict.fromkeys(kinds, (0, 1)))[1]
    for key in kinds:
        assert_same(list(window[key]), [expected[1][key], expected[2][key]], key)


def test_windows_repeat_the_edge_and_say_so(folder, episodes):
    steps = StepDataset(folder, windows={CAMERA: [-1, 0], "action": range(3), "language_instruction": [0]}, keys=[])
    own = flat(episodes[1]["steps"])
    first, last = steps[4], steps[7]
    assert_same(first[CAMERA], own[CAMERA][[0, 0]])
    assert_same(last["action"], own["action"][[3, 3, 3]])
    assert first[f"{CAMERA}_is_pad"].tolist() == [True, False] and not first["action_is_pad"].any()
    assert last["action_is_pad"].tolist() == [False, True, True]
    assert last["language_instruction"] == ["pick up block 1"] and len(last) == 8


def test_size_blends_pictures_and_not_depths(folder, episodes):
    own, item = flat(episodes[0]["steps"]), StepDataset(folder, size=(12, 20))[0]
    expected = Image.fromarray(own[CAMERA][0]).resize((20, 12), Image.Resampling.BILINEAR)
    assert np.abs(item[CAMERA].astype(int) - expected).max() <= 1
    assert item["observation/depth"].shape == (12, 20, 1)
    assert np.isin(item["observation/depth"], own["observation/depth"][0]).all()


def test_an_episode_transform_runs_once_and_may_cut_rename_add_and_drop(folder, episodes):
    calls = []

    def relabel(episode):
        calls.append(episode["episode_metadata/episode_id"])
        if calls[-1] % 2 == 0:
            return None
        episode["action"] *= 2
        changed = {key: values[1:] for key, values in episode.items()}
        changed["goal"] = episode[CAMERA][[-1] * len(changed["action"])]
        changed["task"] = [text.upper() for text in changed.pop("language_instruction")]
        return changed

    steps = pickle.loads(pickle.dumps(StepDataset(folder, episode_transform=relabel)))
    own, item = flat(episodes[3]["steps"]), steps[3]
    assert (calls, len(steps)) == (list(range(24)), 11 * 3 + 18)
    assert (item["episode_index"], item["frame_index"], item["episode_metadata/episode_id"]) == (3, 0, 3)
    assert item["task"] == "PICK UP BLOCK 3" and "language_instruction" not in item
    assert_same([item["action"], item[CAMERA], item["goal"]], [own["action"][1] * 2, own[CAMERA][1], own[CAMERA][-1]])
    assert_same(StepDataset(folder)[13]["action"], own["action"][1])


def test_frames_can_be_joined_undecoded_or_changed(folder, episodes):
    def padded(episode):
        frames = np.concatenate([episode[CAMERA][:1], episode[CAMERA]])
        assert not isinstance(frames, np.ndarray) and frames.shape == (5, 48, 64, 3)
        return {"joined": frames, "turned": np.flip(frames, axis=1)}

    item = StepDataset(folder, split="train[:1]", episode_transform=padded)[2]
    frame = episodes[0]["steps"]["observation"]["image"][1]
    assert_same([item["joined"], item["turned"]], [frame, frame[::-1]])
    small = StepDataset(folder, split="train[:1]", episode_transform=padded, size=8, windows={"turned": [0, 1]})[0]
    assert (small["joined"].shape, small["turned"].shape) == ((8, 8, 3), (2, 8, 8, 3))


@pytest.mark.parametrize("method", ["mean_std", "min_max", "quantiles"])
def test_normalising_follows_the_trainers_formulas(folder, episodes, method):
    def with_a_constant(episode):
        episode["action"][:, 0] = 3
        return {key: values[:-1] for key, values in episode.items()}

    raw = np.concatenate([episode["steps"]["action"][:-1] for episode in episodes]).astype(float)
    raw[:, 0] = 3
    low, high = (raw.min(0), raw.max(0)) if method == "min_max" else np.quantile(raw, [0.01, 0.99], axis=0)
    scaled = (2 * (raw - low) / (high - low + 1e-8) - 1).clip(-1, 1)
    expected = (raw - raw.mean(0)) / (raw.std(0) + 1e-8) if method == "mean_std" else scaled
    expected[:, 0], expected[:, 6] = 0, raw[:, 6]
    options = {"keys": ["action"], "normalize": {"action": method}, "episode_transform": with_a_constant}
    steps = StepDataset(folder, normalize_mask={"action": [True] * 6 + [False]}, **options)
    actions = np.array([step["action"] for step in steps])
    assert actions.dtype == np.float32 and np.allclose(actions, expected, atol=1e-5)
    restored = np.c_[raw[:, :6].clip(low[:6], high[:6]), raw[:, 6]] if method == "quantiles" else raw
    assert np.allclose(steps.unnormalize("action", actions), restored, atol=1e-5)
    assert np.allclose(steps.unnormalize("action", torch.from_numpy(actions)), restored, atol=1e-5)
    saved = json.loads(json.dumps(steps.statistics))
    assert (saved["num_transitions"], saved["num_trajectories"]) == (len(raw), 24)
    del saved["action"]["q01"], saved["action"]["q99"]  # Octo has only p01 and p99.
    assert_same(StepDataset(folder, split="train[:1]", statistics=saved, **options)[1]["action"], actions[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keys": ["steps/action"]}, "no key 'steps/action'; is it 'action'. The steps have .*observation/wrist"),
        ({"windows": {"episode_metadata/file_path": [0]}}, "outside the steps, so it can have no window.* reward"),
        ({"windows": {"action": 8}}, "must list offsets"),
        ({"keys": ["reward"], "episode_transform": lambda e: {"a": e["action"]}}, "The steps have a\\."),
        ({"episode_transform": lambda e: e | {"action": e["action"][1:]}}, "episode 0 .*unequal length.*3 in action"),
        ({"episode_transform": lambda e: e | {"task": "text"}}, "'task'.*array with time first"),
        ({"episode_transform": lambda e: {"a": np.eye(len(e["action"]))}}, r"episode 5 float64 \[19\].*float64 \[4\]"),
        ({"episode_transform": lambda e: {e["language_instruction"][0]: [1]}}, "the same keys"),
        ({"episode_transform": lambda e: None}, "no step after episode_transform"),
        ({"normalize": {"action": "bounds"}}, "one of mean_std, min_max, quantiles"),
        ({"normalize": {CAMERA: "min_max"}}, "cannot be normalised"),
        ({"normalize": {"action": "min_max"}, "normalize_mask": {"action": [True]}}, r"mask .* shape \[7\]"),
        ({"normalize": {"action": "min_max"}, "statistics": {"state": {}}}, "nothing for 'action', but only state"),
    ],
)
def test_a_wrong_argument_is_told_what_there_is(folder, options, message):
    with pytest.raises(RecordkitError, match=message):
        StepDataset(folder, **options)


def test_a_frame_that_rots_after_the_index_was_made_is_named_or_substituted(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    [path] = copy.glob("*-train.*")
    strict, tolerant = StepDataset(copy, split="train[2:]"), StepDataset(copy, on_error="substitute")
    frame, data = shards.parsed(shards.payloads(path)[3])[f"steps/{CAMERA}"][2], path.read_bytes()
    path.write_bytes(data.replace(frame, frame[:-9] + bytes([frame[-9] ^ 1]) + frame[-8:]))
    with pytest.raises(
        BadRecordError, match=f"00001: record 3, .*episode 1, step 2: steps/{CAMERA} fails its checksum"
    ):
        strict[6]
    assert strict[5]["frame_index"] == 1
    assert (tolerant[14]["frame_index"], tolerant.substituted) == (3, 1)
    with pytest.raises(BadRecordError, match=r"record 3, .*episode 3, the payload fails its checksum"):
        StepDataset(copy)


def test_a_bad_episode_is_named_or_left_out_and_counted_each_time(folder, tmp_path):
    short = edited(folder, tmp_path / "short", lambda record: record["steps/reward"].pop())
    with pytest.raises(BadRecordError, match="episode 1, steps/reward has 3 steps"):
        StepDataset(short)
    for _ in range(2):
        steps = StepDataset(short, on_error="substitute")
        assert (steps.substituted, steps[4]["episode_index"], steps[4]["episode_metadata/episode_id"]) == (1, 2, 2)
    spoilt = edited(folder, tmp_path / "nan", lambda record: record["steps/action"].__setitem__(15, np.nan))
    with pytest.raises(BadRecordError, match="episode 1, step 2: action is not finite"):
        StepDataset(spoilt, normalize={"action": "mean_std"})


def places(batches):
    return [pair for b in batches for pair in zip(b["episode_index"].tolist(), b["frame_index"].tolist(), strict=True)]


def test_loaders_give_the_items(folder):
    steps = StepDataset(folder, split="val", windows={CAMERA: [-1, 0]}, episode_transform=lambda episode: episode)
    expected = default_collate(list(steps))
    loaders = [DataLoader(steps, 16, num_workers=1, multiprocessing_context=way) for way in ("fork", "spawn")]
    for (batch,) in [BatchLoader(steps, 16, threads=3), *loaders]:
        assert batch.keys() == expected.keys()
        for key, values in expected.items():
            assert batch[key] == values if isinstance(values, list) else torch.equal(batch[key], values)
            assert getattr(batch[key], "dtype", None) == getattr(values, "dtype", None)


def test_ranks_share_the_steps_and_a_mixture_resumes(folder):
    steps = StepDataset(folder, keys=["action"])
    ranks = [list(BatchLoader(steps, 8, shuffle=True, rank=rank, num_replicas=2)) for rank in range(2)]
    assert len(ranks[0]) == len(ranks[1])
    assert sorted(places(ranks[0] + ranks[1])) == places(BatchLoader(steps, 50))

    def loader(weight=2):
        return BatchLoader(
            Mixture([(steps, 1), (StepDataset(folder, split="val", keys=["action"]), weight)]), 8, shuffle=True
        )

    first, second = loader(), loader()
    earlier, batches = places(first), iter(first)
    begun = places([next(batches), next(batches)])
    second.load_state_dict(first.state_dict())
    rest = places(second)
    assert rest == places(batches) and sorted(begun + rest) != sorted(earlier)
    with pytest.raises(RecordkitError, match="saved with mixture"):
        loader(3).load_state_dict(first.state_dict())


def test_what_cannot_be_one_batch_is_named(folder):
    def batch(first, second):
        return list(BatchLoader(Mixture([(StepDataset(folder, **options), 1) for options in (first, second)]), 32))

    with pytest.raises(RecordkitError, match="only some items of a batch have reward"):
        batch({"keys": ["action"]}, {"keys": ["action", "reward"]})
    with pytest.raises(RecordkitError, match=r"image has the shapes \[40, 40, 3\] and \[48, 64, 3\]"):
        batch({"keys": [CAMERA]}, {"keys": [CAMERA], "size": 40})
    with pytest.raises(RecordkitError, match="Give StepDataset a size"):
        BatchLoader(StepDataset(folder), 4, size=8)


def test_in_a_bucket_a_step_is_one_small_request(folder):
    server = S3Server()
    code = """
        import pathlib, sys, boto3
        from recordkit import StepDataset, TFDSDataset
        client, folder = boto3.client("s3"), pathlib.Path(sys.argv[1])
        client.create_bucket(Bucket="robots")
        for path in folder.iterdir():
            client.upload_file(path, "robots", f"made/1.0.0/{path.name}")
        assert TFDSDataset("s3://robots/made", split="val")[1]["episode_metadata"]["episode_id"] == 25
        far, near = (StepDataset(place, keys=[sys.argv[2]])[9][sys.argv[2]] for place in ("s3://robots/made", folder))
        assert (far == near).all()
    """
    try:
        python(code, folder, CAMERA, env=os.environ | {"AWS_ENDPOINT_URL": server.url})
    finally:
        server.stop()
    frame = shards.parsed(shards.payloads(next(folder.glob("*-train.*")))[2])[f"steps/{CAMERA}"][1]
    start, end = map(int, server.requests[-1][2].removeprefix("bytes=").split("-"))
    assert end + 1 - start == len(frame)


def without(tmp_path, *packages):
    """An environment in which these cannot be imported, by workers either."""
    for package in packages:
        (tmp_path / f"{package}.py").write_text(f"raise ModuleNotFoundError('no {package}', name='{package}')")
    return os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}


def test_grain_reads_with_workers_and_resumes_without_torch_or_tensorflow(folder, tmp_path):
    code = """
        import sys, absl.flags, grain, numpy as np
        from recordkit import Mixture, MXRecordDataset, StepDataset, TFDSDataset
        absl.flags.FLAGS.mark_as_parsed()

        def steps():
            return StepDataset(sys.argv[1], size=16, windows={"action": range(2)}, episode_transform=lambda e: e)

        def through_loader(source, workers=2):
            sampler = grain.samplers.IndexSampler(len(source), grain.sharding.NoSharding(), True, 1, seed=1)
            return iter(grain.DataLoader(data_source=source, sampler=sampler, worker_count=workers))

        def through_dataset(source):
            batches = grain.MapDataset.source(source).shuffle(1).batch(4).to_iter_dataset()
            return iter(batches.mp_prefetch(grain.MultiprocessingOptions(num_workers=2)))

        for through, make in (through_loader, steps), (through_dataset, lambda: Mixture([(steps(), 1)])):
            first, second = through(make()), through(make())
            seen = [next(first) for _ in range(3)]
            second.set_state(first.get_state())
            rest = list(first)
            np.testing.assert_equal(list(second), rest)
            images = np.concatenate([item["observation/image"].reshape(-1, 16 * 16 * 3) for item in seen + rest])
            assert sorted(map(bytes, images)) == sorted(step["observation/image"].tobytes() for step in steps())
        for source in TFDSDataset(sys.argv[1]), MXRecordDataset(sys.argv[2], decode="numpy"):
            assert len(list(through_loader(source, 1))) == len(source)
        np.save(sys.argv[3], steps()[0]["observation/image"])
    """
    saved, environment = tmp_path / "image.npy", without(tmp_path, "torch", "tensorflow")
    python(code, folder, ROOT / "testdata/mxnet/faces", saved, env=environment)
    assert np.abs(np.load(saved).astype(int) - StepDataset(folder, size=16)[0][CAMERA]).max() <= 1


def test_the_example_learns_without_tensorflow(tmp_path):
    corpus = os.environ.get("RECORDKIT_CORPUS")
    for folders in [[], [f"{corpus}/tfds/bridge"]] if corpus else [[]]:
        code = "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
        printed = python(code, ROOT / "examples/train_policy.py", *folders, env=without(tmp_path, "tensorflow"))
        losses = [float(line.split()[-1]) for line in printed.splitlines() if "loss" in line]
        assert losses[-1] < 0.7 * losses[0]
