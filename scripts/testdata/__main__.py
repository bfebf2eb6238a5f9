import os
import shutil
import subprocess
from pathlib import Path

from scripts.testdata import episodes, jpeg_kinds, shapes, tensorflow_shards

ROOT = Path("testdata")

for name in ("shapes", "tensorflow", "faulty", "episodes", "mxnet"):
    shutil.rmtree(ROOT / name, ignore_errors=True)
    (ROOT / name).mkdir(parents=True)
shapes.write(ROOT / "shapes")
jpeg_kinds.write(ROOT / "jpeg")
tensorflow_shards.write(ROOT / "shapes", ROOT / "tensorflow", ROOT / "faulty")
episodes.write(ROOT / "episodes")
mxnet_script = Path(__file__).with_name("mxnet_packs.py")
subprocess.run([os.environ["RECORDKIT_MXNET_PYTHON"], mxnet_script, ROOT / "mxnet"], check=True)
