"""Generated images and video."""

from fractions import Fraction

import av
import cv2
import numpy as np


def scene(width, height, seed=0):
    """Smooth colour with some rectangles on it, as RGB."""
    rng = np.random.default_rng(seed)
    coarse = rng.integers(0, 256, (6, 8, 3), np.uint8)
    image = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(8):
        x, y, w, h = (
            rng.uniform(0.05, [0.8, 0.8, 0.3, 0.3]) * [width, height, width, height]
        ).astype(int)
        image[y : y + h, x : x + w] = rng.integers(0, 256, 3)
    return image


def write_video(path, images, milliseconds=None, rotation=0):
    """An H.264 clip whose frames start at `milliseconds`; 25 a second by default."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=25, options={"crf": "10", "bf": "0"})
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame.pts = 40 * number if milliseconds is None else milliseconds[number]
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path
