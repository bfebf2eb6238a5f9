"""Installs recordkit without extras into new environments outside the checkout, and runs the main jobs there.

Each Python named on the command line gets a wheel and a git URL. The first also gets the lowest allowed versions.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.request import urlopen

ROOT = Path(__file__).resolve().parents[1]
JOBS = (
    "coco2tfrecord {data}/shapes/instances_train.json -o shards --masks --max-side 200 --shards 2",
    "audit shards --html report.html",
    "info shards",
    "show shards -o sheet.png",
    "repair {data}/faulty {data}/tensorflow/shapes.tfrecord.gz -o repaired",
    "index shards",
    "export {data}/mxnet/faces -o folders",
    "pack folders -o pack/train.rec --layout insightface",
    "audit pack --format json",
    "convert shards -o yolo --to yolo --val-fraction 0.2",
    "audit yolo --trainer ultralytics --near-duplicates",
    "convert {data}/tensorflow/sequence.tfrecord -o shuffled",
    "cat shuffled --limit 1",
    "rules no-boxes",
    "convert {data}/episodes -o episodes --max-side 32",
    "audit episodes",
    "convert shards -o tfds --to tfds",
    "diff shards shards",
)


def check(python: str, requirements: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([python, "-m", "venv", "env"], cwd=folder, check=True)
        subprocess.run([f"{folder}/env/bin/pip", "install", "--quiet", *requirements], cwd=folder, check=True)
        Path(folder, "recordkit.toml").write_text("[audit]\nquiet = true\n")  # Python 3.10 needs a library for it.
        for job in JOBS:
            arguments = [word.format(data=ROOT / "testdata") for word in job.split()]
            subprocess.run(
                [f"{folder}/env/bin/recordkit", *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL
            )
        check_viewer(folder)
    print(f"passed: {python} {' '.join(requirements)}", flush=True)


def check_viewer(folder: str) -> None:
    """The installed package must serve every file of the page, and a picture."""
    command = [f"{folder}/env/bin/recordkit", "view", str(ROOT / "testdata/faulty"), "--no-browser"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            url = viewer.stdout.readline().strip() if viewer.stdout else ""
            for file in (ROOT / "recordkit/viewer/page").iterdir():
                if urlopen(url + file.name).read() != file.read_bytes():
                    raise SystemExit(f"the installed {file.name} differs from the checkout's")
            urlopen(url + "picture?row=0").read()
        finally:
            viewer.terminate()


def lowest_versions() -> list[str]:
    dependencies = (ROOT / "pyproject.toml").read_text().partition("\ndependencies = [")[2].partition("]")[0]
    return [f"{name}=={version}" for name, version in re.findall(r'"([\w-]+)>=([\d.]+)[";]', dependencies)]


def main(pythons: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, ROOT], check=True)
        wheel = str(next(Path(folder).glob("*.whl")))
        check(pythons[0], [wheel, *lowest_versions()])
        for python in pythons:
            check(python, [wheel])
            check(python, [f"git+{ROOT.as_uri()}"])


if __name__ == "__main__":
    main(sys.argv[1:] or [sys.executable])
