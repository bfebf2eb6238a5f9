"""One small picture in each kind of JPEG that libjpeg-turbo can write and Pillow cannot."""

import subprocess
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

OPTIONS = {
    "arithmetic": "-arithmetic",
    "arithmetic-progressive": "-arithmetic -progressive",
    "lossless": "-lossless 1",
    "lossless-grey": "-lossless 1 -grayscale",
    "lossless-6-bits": "-lossless 1 -precision 6 -grayscale",
    "lossless-16-bits": "-lossless 1 -precision 16 -grayscale",
    "12-bits": "-precision 12",
    "rgb": "-rgb",
    **{f"sampled-{factors}": f"-sample {factors}" for factors in ("4x2", "2x4", "3x1", "1x4", "4x1")},
    "sampled-unevenly": "-sample 2x2,2x1,1x1",
    "sampled-4x2-progressive": "-sample 4x2 -progressive",
    "sampled-4x2-arithmetic": "-sample 4x2 -arithmetic",
    "sampled-4x2-restarts": "-sample 4x2 -restart 1",
}


def write(folder: Path) -> None:
    """This needs `cjpeg` of libjpeg-turbo 3 on the PATH."""
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    pixels[48:] = 128  # Decoders fill a cut image with this grey, so it must not be taken for damage.
    picture = BytesIO()
    Image.fromarray(pixels).save(picture, "PPM")
    folder.mkdir(exist_ok=True)
    for name, options in OPTIONS.items():
        result = subprocess.run(["cjpeg", *options.split()], input=picture.getvalue(), capture_output=True, check=True)
        (folder / f"{name}.jpg").write_bytes(result.stdout)
