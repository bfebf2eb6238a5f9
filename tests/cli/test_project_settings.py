import json

import pytest

from recordkit import audit
from tests.support.running import SHAPES, TESTDATA, cli
from tests.support.sources import put


def test_the_nearest_file_gives_defaults_and_flags_win(tmp_path, monkeypatch):
    put(tmp_path / "pyproject.toml", '[tool.recordkit.audit]\nignore = ["no-boxes"]\nfast = true\nhtml = "out/a.html"')
    below = put(tmp_path / "below/pyproject.toml", '[project]\ndependencies = ["recordkit"]').parent
    assert "Settings from ../pyproject.toml: ignore, fast, html." in cli("audit", SHAPES, cwd=below).stdout
    assert (tmp_path / "out/a.html").exists()
    flags = ["--ignore", "label-gap", "--overwrite", "--format", "json"]
    report = json.loads(cli("audit", SHAPES, *flags, status=1, cwd=below).stdout)
    assert report["project_settings"] == {"file": "../pyproject.toml", "keys": ["fast", "html"]}
    assert "Settings" not in cli("audit", SHAPES, "--isolated", status=1, cwd=below).stdout
    monkeypatch.chdir(below)
    assert audit(SHAPES, jobs=1).counts == {"no-boxes": 1}

    put(tmp_path / "recordkit.toml", '[rules]\r\nformat = "json"\r\n'.encode("utf-16"))
    result = cli("rules", "no-boxes", cwd=below)
    assert json.loads(result.stdout)["rules"] and "../recordkit.toml" in result.stderr


def test_outputs_lie_beside_the_file_too(tmp_path):
    put(tmp_path / "recordkit.toml", '[index]\noutput = "indexes"\n[show]\noutput = "sheet.png"')
    (tmp_path / "below").mkdir()
    for command in ("index", "show"):
        cli(command, TESTDATA / "mxnet/plain", cwd=tmp_path / "below")
    assert {path.name for path in tmp_path.iterdir()} == {"recordkit.toml", "below", "indexes", "sheet.png"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[audit]\nignroe = []", "audit.ignroe is no option of audit. Did you mean ignore?"),
        ("[audit]\njobs = true", "audit.jobs must be a whole number, not True"),
        ('[audit]\nfail-on = "all"', "audit.fail-on: --fail-on must be one of"),
        ("[adit]\nfast = true", "adit is no table of a command, such as [audit]. Did you mean audit?"),
        ("[audit]\nfast = yes", "line 2"),
        ("[audit]\nnum-classes = 3\nnum_classes = 9", "audit.num_classes sets num-classes a second time"),
        ('[audit]\nhtml = "~a\\u0000"', "audit.html holds a NUL character"),
        ("a." * 200 + "a = 1", "over the limit of 100 levels"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(tmp_path, text, message):
    put(tmp_path / "recordkit.toml", text)
    error = cli("audit", SHAPES, status=2, cwd=tmp_path).stderr
    assert "recordkit.toml: " in error and message in error


@pytest.mark.parametrize(
    ("command", "key", "value"),
    [("convert", "masks", "true"), ("audit", "columns", '"filename,class"'), ("audit", "baseline", '"absent.json"')],
)
def test_a_usage_error_names_the_settings_in_effect(tmp_path, command, key, value):
    put(tmp_path / "recordkit.toml", f"[{command}]\n{key} = {value}")
    arguments = [command, TESTDATA / "mxnet/plain", *["-o", "train.rec"] * (command == "convert")]
    assert f"{key} from recordkit.toml, which --isolated ignores" in cli(*arguments, status=2, cwd=tmp_path).stderr


def test_the_suffix_of_the_output_wins_over_the_format_in_the_file(tmp_path):
    put(tmp_path / "recordkit.toml", '[convert]\nto = "tfds"')
    for output in ("pack/train.rec", "folder"):
        cli("convert", SHAPES, "-o", output, "--keep-empty", cwd=tmp_path)
    assert (tmp_path / "pack/train.rec").is_file() and list((tmp_path / "folder").rglob("features.json"))
