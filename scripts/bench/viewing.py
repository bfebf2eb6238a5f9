"""`recordkit view` of a huge pack: its data and the timed programs. Run as `python -m scripts.bench.viewing NAME`."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.request import urlopen

FACES_PER_IDENTITY = 54  # As in MS1MV3.
_SIDE = 24  # Five million faces of 112 px would fill 30 GB. The columns are as long either way.
_LOADED = "() => document.querySelector('.tile') && !document.querySelector('.tile:not(:has(.loaded))')"


def write_small_faces(folder: Path, faces: Sequence[bytes], count: int) -> None:
    """An InsightFace pack. Its number in a comment keeps each face from being a duplicate."""
    from PIL import Image

    from recordkit.containers import recordio
    from recordkit.containers.index_text import write_pairs
    from recordkit.containers.recordio.writer import PackWriter

    small = []
    for face in faces:
        Image.open(BytesIO(face)).resize((_SIDE, _SIDE)).save(output := BytesIO(), "JPEG", optimize=True)
        small.append(output.getvalue()[2:])
    with open(folder / "train.rec", "wb") as file:
        packer, labels = PackWriter(file.write), [number // FACES_PER_IDENTITY for number in range(count)]
        for key, label in enumerate(labels, 1):
            packer.write(
                key, recordio.pack(label, key, b"\xff\xd8\xff\xfe\x00\x0a%08d" % key + small[key % len(small)])
            )
        packer.write_ranges(labels)
    write_pairs(str(folder / "train.idx"), packer.keys, packer.offsets, "\t")


@contextlib.contextmanager
def _viewer(pack: str, scratch: str) -> Iterator[str]:
    """With an empty cache, as for a pack that was never opened."""
    command = [sys.executable, "-m", "recordkit", "view", pack, "--no-browser", "--marks", f"{scratch}/marks.json"]
    environment = os.environ | {"RECORDKIT_CACHE_DIR": scratch}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            assert process.stdout is not None
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def first_screen(pack: str, scratch: str) -> dict[str, Any]:
    """From the start of the command until a running Chromium shows the picture of every tile."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        start = time.perf_counter()
        with _viewer(pack, scratch) as url:
            page.goto(url)
            page.wait_for_function(_LOADED)
            return {"seconds": time.perf_counter() - start, "tiles": page.locator(".tile").count()}


def slowest_step(pack: str, scratch: str) -> dict[str, Any]:
    """Once the index and the audit are done: the longest that the server takes for a step's items and counts."""
    with _viewer(pack, scratch) as url:

        def get(route: str) -> Any:
            with urlopen(url + route) as response:
                return json.load(response)

        while (state := get("state"))["stage"] != "done":
            assert state["stage"] != "failed", state["failure"]
            time.sleep(0.5)
        last, times = state["records"] - 1, {}
        queries = ["split=train", f"class={last // FACES_PER_IDENTITY}", "rule=none", "image=1-31", "sort=random"]
        steps = [[f"items?{query}&length=60", f"counts?{query}"] for query in queries]
        steps += [[f"items?start={last - 60}&length=60"], [f"find?text={last}"], ["counts?text=77"]]
        for routes in steps:
            start = time.perf_counter()
            list(map(get, routes))
            times[routes[0]] = time.perf_counter() - start
        return {"seconds": max(times.values()), "each": times}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
