"""Other programs' view of a model, as rows `cx cy w h objectness scores...` in fractions."""

import ctypes
from pathlib import Path

import cv2
import numpy as np

from tests.conftest import need
from yolokit.core.arrays import sigmoid
from yolokit.core.heads import class_probabilities, decode_boxes

DEBIAN_DARKNET = Path("/usr/lib/darknet/libdarknet.so")


def our_rows(detector, pixels):
    """Every candidate for pixels at the network's size."""
    logits = detector.engine(pixels, -np.inf).logits
    boxes = decode_boxes(logits, detector.priors) / ([*detector.model.size] * 2)
    objectness = sigmoid(logits[:, 4:5])
    classes = class_probabilities(logits, detector.model.graph.heads[0].softmax)
    return np.hstack([boxes, objectness, objectness * classes])


def opencv_rows(weights, pixels):
    need(hasattr(cv2.dnn, "readNetFromDarknet"), "OpenCV 4")
    cfg = weights.with_suffix(".cfg").read_text()
    for kind in ("[yolo]", "[region]"):  # or it zeroes low scores
        cfg = cfg.replace("thresh = .", "other = .").replace(kind, f"{kind}\nthresh=0")
    network = cv2.dnn.readNetFromDarknet(
        np.frombuffer(cfg.encode(), np.uint8), np.fromfile(weights, np.uint8)
    )
    network.enableWinograd(False)
    network.setInput(cv2.dnn.blobFromImage(pixels, 1 / 255))
    return np.vstack(network.forward(network.getUnconnectedOutLayersNames()))


class _Detection(ctypes.Structure):
    _fields_ = (
        ("box", ctypes.c_float * 4),
        ("classes", ctypes.c_int),
        ("scores", ctypes.POINTER(ctypes.c_float)),
        ("mask", ctypes.c_void_p),
        ("objectness", ctypes.c_float),
        ("sort_class", ctypes.c_int),
    )


def darknet_rows(weights, pixels):
    """From Debian's build of pjreddie's Darknet. The rows of a [region] head are anchor first."""
    need(DEBIAN_DARKNET.exists(), "Debian's darknet package")
    library, count = ctypes.CDLL(DEBIAN_DARKNET), ctypes.c_int()
    library.load_network.restype = ctypes.c_void_p
    library.get_network_boxes.restype = ctypes.POINTER(_Detection)
    network = ctypes.c_void_p(
        library.load_network(bytes(weights.with_suffix(".cfg")), bytes(weights), 0)
    )
    library.set_batch_network(network, 1)
    planes = np.ascontiguousarray(pixels.transpose(2, 0, 1) / 255, np.float32)
    library.network_predict(network, ctypes.c_void_p(planes.ctypes.data))
    height, width, zero = *pixels.shape[:2], ctypes.c_float(0)
    found = library.get_network_boxes(
        network, width, height, zero, zero, None, 1, ctypes.byref(count)
    )
    rows = [[*one.box, one.objectness, *one.scores[: one.classes]] for one in found[: count.value]]
    library.free_network(network)
    return np.array(rows)
