"""The three real decoders."""

from io import BytesIO

import cv2
import numpy as np
import tensorflow as tf
from PIL import Image


def refusers(data):
    decoders = {
        "TensorFlow": lambda: tf.io.decode_image(data, channels=3, expand_animations=False),
        "OpenCV": lambda: cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR).shape,
        "Pillow": lambda: Image.open(BytesIO(data)).load(),
    }
    names = set()
    for name, decode in decoders.items():
        try:
            decode()
        except Exception:
            names.add(name)
    return names
