"""Typed values with no side file, or under a spec. Those of TensorFlow Datasets are judged in tests/tfds."""

import io
import itertools
import json
import string
import struct
import tracemalloc
import wave
import zlib

import numpy as np
import pytest
import tensorflow as tf

from recordkit import audit, convert, info, repair
from recordkit.commands import show
from recordkit.core.errors import RecordkitError, UsageError
from recordkit.options.option import Settings
from recordkit.reports.record_text import record_lines
from recordkit.typed import tensors, wav
from tests.support.images import jpeg
from tests.support.running import cli
from tests.support.shards import LABEL, TEXT, detection, example, feature, parsed, payloads, write

BOOL = {"tensor": {"dtype": "bool"}}


def named(report):
    return sorted((finding.rule, finding.severity, finding.record) for finding in report.findings)


def audited(folder, records, **options):
    return audit(write(folder / "a.tfrecord", records), jobs=1, **options)


def tensor(values, dtype=np.float32):
    return tf.io.serialize_tensor(np.asarray(values, dtype)).numpy()


def sound(seed=0, rate=16000, width=2):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, width, rate, 0, "NONE", ""))
        writer.writeframes(np.random.default_rng(seed).bytes(width * (100 + seed)))
    return file.getvalue()


def float_sound(seed):
    data = sound(seed, width=4)
    return data[:20] + struct.pack("<H", 3) + data[22:]


def clip(lists, context=None):
    steps = {key: {"feature": list(map(feature, values))} for key, values in lists.items() if values is not None}
    context = {key: feature(value) for key, value in (context or {}).items()}
    return tf.train.SequenceExample(
        context={"feature": context}, feature_lists={"feature_list": steps}
    ).SerializeToString()


def film(number, **changes):
    count = 3 + number % 3
    frames = [jpeg(10 * number + step) for step in range(count)]
    return clip({"image/encoded": frames, "image/timestamp": list(range(count))} | changes, {"label": number % 2})


def described(folder, features, records, name="a-train.tfrecord-00000-of-00001"):
    write(folder / name, records)
    (folder / "features.json").write_text(json.dumps({"featuresDict": {"features": features}}))
    splits = [{"name": "train", "shardLengths": [len(records)]}]
    (folder / "dataset_info.json").write_text(json.dumps({"name": "a", "splits": splits}))
    return folder


def episode(first, last):
    step = {"featuresDict": {"features": {"is_first": BOOL, "is_last": BOOL}}}
    record = {"steps/is_first": first or None, "steps/is_last": last or None, "id": 1}
    return lambda folder: described(folder, {"steps": {"sequence": {"feature": step}}}, [record])


TRIGGERS = {
    "shape-mismatch": lambda folder: described(folder, {"flag": BOOL}, [{"flag": 2}]),
    "value-undecodable": lambda folder: write(folder / "a", [{"x": tensor([1, 2])[:cut]} for cut in (99, 99, -1)]),
    "steps-misaligned": episode([1, 0], [1]),
    "episode-empty": episode([], []),
    "episode-flags": episode([1, 0], [0, 0]),
    "duplicate-record": lambda folder: write(folder / "a", [{"text": "word " * 300}] * 2),
}


def test_frames_in_a_feature_list_are_sound_whatever_the_key(tmp_path, out):
    report = audited(tmp_path, map(film, range(14)))
    assert named(report) == [] and report.checked["image-undecodable"] == 14
    assert repair(tmp_path / "a.tfrecord", out, jobs=1).written == 14
    assert "JPEG 64×48; uint8 [steps, 48, 64, 3]; 3 to 5 steps" in cli("info", tmp_path / "a.tfrecord").stdout


def test_faults_of_one_clip_are_named(tmp_path):
    records = list(map(film, range(24)))
    records[3] = film(3, **{"image/timestamp": [0, 1]})
    records[6] = film(6, **{"image/encoded": [jpeg(1), jpeg(2)[:200], jpeg(3)]})
    records[9] = film(9, **{"image/encoded": [jpeg(1), jpeg(2, (32, 32)), jpeg(3)]})
    assert named(audited(tmp_path, records)) == [
        ("image-undecodable", "error", 6),
        ("shape-mismatch", "warning", 9),
        ("steps-misaligned", "warning", 3),
    ]


def test_all_frames_in_one_step_are_one_diagnosis(tmp_path):
    report = audited(tmp_path, [clip({"image/encoded": [[jpeg(n), jpeg(n + 50)]]}) for n in range(14)])
    assert [diagnosis.name for diagnosis in report.diagnoses] == ["frames-in-one-step"] and len(report.findings) == 1


def test_class_names_in_the_place_of_ids_are_one_diagnosis_and_convert_reads_them(tmp_path, out):
    report = audited(tmp_path, [detection(n, more={LABEL: ["ant", "bee"][n % 2]}) for n in range(12)])
    [diagnosis] = report.diagnoses
    assert named(report) == [("wrong-type", "error", None)] and diagnosis.name == "names-as-labels"
    assert diagnosis.command.startswith("recordkit convert") and report.next_command is None
    convert(tmp_path / "a.tfrecord", out, jobs=1)
    assert {(record[LABEL][0], record[TEXT][0]) for record in map(parsed, payloads(out))} == {(1, b"ant"), (2, b"bee")}
    assert audit(out, jobs=1).ok


def test_a_record_without_names_among_them_has_its_own_finding(tmp_path):
    records = [detection(n, more={LABEL: "ant"}) for n in range(12)]
    records[5] = detection(5, [(0.1, 0.2, 0.5, 0.6), (0.5, 0.5, 0.9, 0.9)], more={LABEL: None})
    said = [(finding.record, finding.message) for finding in audited(tmp_path, records).findings]
    assert (5, f"there are 2 boxes, but no {LABEL}") in said


def test_the_same_for_the_class_of_a_whole_image(tmp_path, out):
    records = [{"image/encoded": jpeg(n), "image/class/label": ["cat", "dog"][n % 2]} for n in range(12)]
    assert [diagnosis.name for diagnosis in audited(tmp_path, records).diagnoses] == ["names-as-labels"]
    convert(tmp_path / "a.tfrecord", out, jobs=1)
    classes = {(one["image/class/label"][0], one["image/class/text"][0]) for one in map(parsed, payloads(out))}
    assert classes == {(0, b"cat"), (1, b"dog")}


@pytest.mark.parametrize("make", [tf.io.serialize_tensor, tf.make_tensor_proto])
@pytest.mark.parametrize("shape", [(), (1,), (0, 3), (2, 3)])
def test_tensors_are_decoded_as_parse_tensor_decodes_them(make, shape):
    for name in [*sorted(set(tensors.ITEM_SIZES) - {"string"}), "string"]:
        numbers = np.arange(1, 1 + int(np.prod(shape))).reshape(shape)
        value = tf.as_string(numbers) if name == "string" else tf.cast(numbers, name)
        data = make(value).numpy() if make is tf.io.serialize_tensor else make(value.numpy(), name).SerializeToString()
        dtype, decoded = tensors.decode(data)
        assert (dtype, decoded.shape) == (name, shape)
        assert decoded.tolist() == np.asarray(tf.io.parse_tensor(data, name).numpy(), decoded.dtype).tolist()


def test_serialized_tensors_are_described_and_each_fault_is_named(tmp_path, out):
    values = [tensor(np.full((1 + n % 5, 3), n)) for n in range(40)]
    values[2], values[4], values[6] = values[2][:-5], tensor([[1, 2, 3]], np.int32), tensor([[1, np.nan, 3]])
    values[8] = tensor([[1, 2]])
    assert named(audited(tmp_path, [{"x": value} for value in values])) == [
        ("shape-mismatch", "warning", 4),
        ("shape-mismatch", "warning", 8),
        ("value-not-finite", "warning", 6),
        ("value-undecodable", "error", 2),
    ]
    path, spec = tmp_path / "a.tfrecord", tmp_path / "spec.json"
    assert "float32 [1 to 5, 2 to 3]; serialized" in cli("info", path, "--save-spec", spec).stdout
    assert repair(path, out, spec=spec, jobs=1).written == 37
    assert json.loads(cli("cat", path, "--limit", 1).stdout) == {"x": [[[0, 0, 0]]], "@shapes": {"x": [1, 3]}}


def test_sounds_that_decode_wav_refuses_are_errors_and_another_rate_is_a_warning(tmp_path):
    sounds = [float_sound(n) if n in (0, 31) else sound(n, 8000 if n == 7 else 16000) for n in range(60)]
    sounds[40], sounds[50] = sounds[40][:-20], sound(width=1)
    refused = []
    for number, data in enumerate(sounds):
        try:
            np.testing.assert_array_equal(tf.audio.decode_wav(data).audio, wav.decode(data, "float32"))
        except (tf.errors.InvalidArgumentError, tf.errors.OutOfRangeError):
            refused.append(("value-undecodable", "error", number))
    report = audited(tmp_path, [{"audio": data} for data in sounds])
    assert len(refused) == 4 and named(report) == [("shape-mismatch", "warning", 7), *refused]
    assert "WAV 16 kHz mono" in cli("info", tmp_path / "a.tfrecord").stdout


def chunk(name, data, size=None):
    return name + struct.pack("<I", len(data) if size is None else size) + data + bytes(len(data) % 2)


def test_a_sound_is_refused_exactly_where_decode_wav_refuses_it():
    header = struct.pack("<HHIIHH", 1, 1, 8000, 16000, 2, 16)
    samples = chunk(b"data", bytes(20))
    extras = [b"", b"abc", samples, chunk(b"JUNK", b"ab"), chunk(b"LIST", b"ab"), chunk(b"LIST", b"abc")]
    layouts = [[chunk(b"fmt ", header + bytes(more)), samples] for more in (0, 2, 4)]
    layouts.append([layouts[0][0], chunk(b"data", bytes(20), 2**32 - 1)])
    for layout, extra, place in itertools.product(layouts, extras, range(3)):
        body = b"".join([b"WAVE", *layout[:place], extra, *layout[place:]])
        try:
            is_read = tf.audio.decode_wav(data := chunk(b"RIFF", body)[: 8 + len(body)]) is not None
        except tf.errors.OpError:
            is_read = False
        assert (wav.refusal(data) is None) == is_read, data


def test_sounds_that_are_all_for_another_reader_are_one_warning(tmp_path):
    report = audited(tmp_path, [{"audio": sound(n, width=3)} for n in range(20)])
    assert named(report) == [("value-undecodable", "warning", 0)]


def test_info_gives_the_bytes_of_a_raw_pixel(tmp_path):
    path = write(tmp_path / "a", [{"data": bytes([n]) * 192, "height": 6, "width": 8} for n in range(12)])
    assert "4 bytes for each pixel" in cli("info", path).stdout


@pytest.mark.parametrize("prefix", ["", "train"])
def test_many_shards_with_made_up_names_are_one_series(tmp_path, prefix):
    tmp_path = tmp_path / "clips"
    names = [first + second for first in "aQz" for second in string.ascii_letters[:10] + "01"]
    for number, name in enumerate(names):
        lists = {"rgb": [[1.0, 2.0]] * 2, "audio": None if number == 20 else [[1]] * 2}
        write(tmp_path / f"{prefix}{name}.tfrecord", [clip(lists, {"id": name})])
    [finding] = audit(tmp_path, jobs=1).findings
    assert (finding.rule, finding.file) == ("feature-absent", str(tmp_path / f"{prefix}{names[20]}.tfrecord"))
    details = info(tmp_path, jobs=1).details
    assert len(details["series"]) == 1 and details["read_as"][0]["splits"] == {"train": 36}


def test_a_bare_sequence_example_is_called_that(tmp_path):
    (tmp_path / "a.tfrecord").write_bytes(film(0))
    [finding] = audit(tmp_path, jobs=1).findings
    assert "one bare tf.train.SequenceExample" in finding.message


def test_array_record_files_are_named_and_passed_over(out):
    described(out, {"flag": BOOL}, [{"flag": 1}])
    (out / "a-train.array_record-00000-of-00001").write_bytes(bytes.fromhex("83af70d10d884a3f") + bytes(999))
    report = audit(out, jobs=1)
    assert report.ok and "ArrayRecord" in " ".join(report.notes)
    (out / "a-train.tfrecord-00000-of-00001").unlink()
    with pytest.raises(RecordkitError, match="passed over, as ArrayRecord"):
        audit(out, jobs=1)


def test_a_listed_shard_is_missed_whatever_its_name(out):
    described(out, {"flag": BOOL}, [{"flag": 2}], "train.00000")
    splits = [{"name": "train", "shardLengths": [1, 1], "filepathTemplate": "{SPLIT}.{SHARD_INDEX}"}]
    (out / "dataset_info.json").write_text(json.dumps({"name": "a", "splits": splits}))
    assert named(audit(out, jobs=1)) == [("missing-shard", "error", None), ("shape-mismatch", "error", 0)]


def test_equal_records_are_found_whatever_the_order_of_their_keys(tmp_path, out):
    first, second, other = (example({key: "word " * 2000}) for key in "abc")

    def joined(*parts):
        entries = b"".join(tf.train.Example.FromString(part).features.SerializeToString() for part in parts)
        return b"\n" + _varint(len(entries)) + entries

    write(tmp_path / "in/train.tfrecord", [joined(first, second), other, other, {"a": "short"}, {"a": "short"}])
    write(tmp_path / "in/val.tfrecord", [joined(second, first), first])
    assert named(audit(tmp_path / "in", jobs=1)) == [("duplicate-record", "warning", 2), ("split-leak", "warning", 0)]
    assert repair(tmp_path / "in", out, drop_duplicates=True, jobs=1).written == 5


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def test_a_spec_states_dtypes_shapes_encodings_and_groups(tmp_path):
    spec = {
        "action": {"dtype": "float32", "shape": [2], "group": "steps"},
        "done": {"dtype": "bool", "group": "steps"},
        "depth": {"dtype": "uint16", "shape": [2, None], "encoding": "zlib", "max": 999},
        "photo": {"encoding": "image", "shape": [48, 64, 3]},
    }
    whole = {"action": [0.0] * 4, "done": [0, 1], "depth": zlib.compress(bytes(8)), "photo": jpeg(0)}
    changes = [
        {},
        {"action": [0.0] * 5},
        {"done": [1]},
        {"done": [0, 2]},
        {"depth": zlib.compress(bytes(6))},
        {"depth": b"no zlib"},
        {"depth": zlib.compress(b"\xff" * 4)},
        {"photo": jpeg(1, (32, 32))},
    ]
    report = audited(tmp_path, [whole | change for change in changes], spec={"features": spec}, ignore="dataset")
    assert [(finding.record, finding.rule) for finding in report.findings if finding.severity == "error"] == [
        (1, "shape-mismatch"),
        (2, "steps-misaligned"),
        (3, "shape-mismatch"),
        (4, "shape-mismatch"),
        (5, "value-undecodable"),
        (6, "value-out-of-range"),
        (7, "shape-mismatch"),
    ]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"dtype": "float33"}, "dtype 'float33' is unknown"),
        ({"dtype": "uint8", "shape": [99999, 99999], "encoding": "raw"}, "over the limit"),
        ({"dtype": "int64", "shape": [None, None]}, "two dimensions"),
        ({"dtype": "int64", "encoding": "image"}, "cannot hold"),
        ({"kind": "float", "dtype": "int32"}, "has the kind int64"),
        ({"encoding": "gzip"}, "gzip"),
    ],
)
def test_an_impossible_spec_is_refused(tmp_path, entry, cause):
    with pytest.raises(UsageError, match=f"feature 'x'.*{cause}"):
        audited(tmp_path, [{"x": 1}], spec={"features": {"x": entry}})


def nested(depth):
    return BOOL if not depth else {"sequence": {"feature": nested(depth - 1)}}


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ({"tensor": {"dtype": "float32", "shape": {"dimensions": ["99999999999"]}}}, "limit"),
        ({"tensor": {"dtype": "float32", "shape": {"dimensions": [9999] * 3}}}, "limit of 2 GB"),
        ({"tensor": {"dtype": "real"}}, "feature 'x': the dtype 'real' is unknown"),
        ({"tensor": []}, "feature 'x': it does not have the form"),
        (nested(40), "limit of 32"),
        (nested(200), "limit of 100"),
    ],
)
def test_a_malformed_description_is_an_error_that_names_the_cause(out, node, cause):
    [finding] = audit(described(out, {"x": node}, [{"x": 1}]), jobs=1).findings
    assert (finding.rule, finding.file) == (
        "manifest-mismatch",
        str(out / "features.json"),
    ) and cause in finding.message


@pytest.mark.parametrize(("size", "rule"), [(4, "shape-mismatch"), (-1, "record-too-large")])
def test_a_zlib_bomb_is_not_inflated_past_its_shape_or_the_limit(out, monkeypatch, size, rule):
    monkeypatch.setenv("RECORDKIT_MAX_RECORD_MB", "2")
    node = {"tensor": {"dtype": "uint8", "shape": {"dimensions": [size]}, "encoding": "zlib"}}
    report = audit(described(out, {"x": node}, [{"x": zlib.compress(bytes(8 << 20))}]), jobs=1)
    assert named(report) == [(rule, "error", 0)]


def test_many_zlib_values_together_have_a_limit_too(out, monkeypatch):
    monkeypatch.setenv("RECORDKIT_MAX_RECORD_MB", "2")
    node = {"tensor": {"dtype": "uint8", "shape": {"dimensions": [-1]}, "encoding": "zlib"}}
    described(out, {"x": {"sequence": {"feature": node}}}, [{"x": [zlib.compress(bytes(2 << 20))] * 500}])
    [finding] = audit(out, jobs=1).findings
    assert finding.rule == "record-too-large" and "limit of 32 MB" in finding.message
    assert len(cli("cat", out).stdout) < 100_000


def test_showing_a_record_does_not_hold_all_its_decoded_values(out):
    node = {"tensor": {"dtype": "uint8", "shape": {"dimensions": [-1]}, "encoding": "zlib"}}
    described(out, {"x": {"sequence": {"feature": node}}}, [{"x": [zlib.compress(bytes(2 << 20))] * 100}])
    records = show.look_up([out], Settings(show.OPTIONS, {}), is_drawn=False).records
    tracemalloc.start()
    try:
        lines, peak = list(record_lines(records)), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "uint8 [100, 2097152]" in lines[1].text and lines[1].text.endswith("and 99 more")
    assert peak < 50 << 20


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_description_is_read_as_editors_save_it(out, encoding):
    path = described(out, {"flag": BOOL}, [{"flag": 2}]) / "features.json"
    path.write_bytes(json.dumps(json.loads(path.read_text()), indent=1).replace("\n", "\r\n").encode(encoding))
    assert named(audit(out, jobs=1)) == [("shape-mismatch", "error", 0)]
