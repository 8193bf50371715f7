"""The other tools, each used as well as its interface allows. They run in the peers' environment.

`python -m benchmarks.peers WEIGHTS PHOTO` is the OpenCV 4 script that whole processes race.
"""

import sys
from pathlib import Path


def opencv_detector(weights, size=None, conf=0.25, threads=None):
    """OpenCV 4's DetectionModel, whose decoding and NMS are C++: BGR to (ids, scores, xywh)."""
    import re

    import cv2

    cfg = Path(weights).with_suffix(".cfg")
    sides = [re.search(rf"^{key} *= *(\d+)", cfg.read_text(), re.M) for key in ("width", "height")]
    if threads:
        cv2.setNumThreads(threads)
    model = cv2.dnn.DetectionModel(str(weights), str(cfg))
    model.setInputParams(1 / 255, [size or int(side[1]) for side in sides], swapRB=True)
    return lambda bgr: model.detect(bgr, conf, 0.45)


def opencv_array(weights, photo, size=None, conf=0.25, threads=None):
    import cv2

    detect, image = opencv_detector(weights, size, conf, threads), cv2.imread(photo)
    return lambda: len(detect(image)[0])


def opencv_folder(weights, folder):
    import cv2

    detect, paths = opencv_detector(weights), sorted(Path(folder).iterdir())
    return lambda: sum(len(detect(cv2.imread(str(path)))[0]) for path in paths)


def import_pytorchyolo():
    """Import it without torchvision, whose wheels do not match a CPU build of torch.

    Its one use, NMS, goes to OpenCV's C++.
    """
    from unittest.mock import MagicMock

    import cv2
    import torch

    def nms(xyxy, scores, threshold):
        xywh = torch.cat([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]], dim=1).double().numpy()
        return torch.tensor(cv2.dnn.NMSBoxes(xywh, scores.numpy(), 0, threshold), dtype=torch.long)

    sys.modules["torchvision"] = MagicMock(ops=MagicMock(nms=nms))
    sys.modules["imgaug"] = MagicMock()
    import pytorchyolo.models
    import pytorchyolo.utils.loss
    import pytorchyolo.utils.utils

    return pytorchyolo


def pytorchyolo_array(weights, photo, size=416):
    """Its network, NMS and rescaling. Padding and resizing are OpenCV's, faster than its own."""
    import cv2
    import torch

    peer = import_pytorchyolo()
    model = peer.models.load_model(str(Path(weights).with_suffix(".cfg")), weights).eval()
    image = cv2.imread(photo, cv2.IMREAD_COLOR_RGB)

    @torch.no_grad()
    def detect():
        rows, columns = ((max(image.shape) - side) // 2 for side in image.shape[:2])
        square = cv2.copyMakeBorder(image, rows, rows, columns, columns, cv2.BORDER_CONSTANT)
        small = cv2.resize(square, (size, size), interpolation=cv2.INTER_NEAREST)
        batch = torch.from_numpy(small).permute(2, 0, 1)[None].contiguous() / 255
        (found,) = peer.utils.utils.non_max_suppression(model(batch), 0.25, 0.45)
        return len(peer.utils.utils.rescale_boxes(found, size, image.shape[:2]))

    return detect


if __name__ == "__main__":
    print(opencv_array(*sys.argv[1:])())
