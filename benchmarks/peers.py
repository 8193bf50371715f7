"""The other tools, each used as well as its interface allows. They run in the peers' environment.

`python -m benchmarks.peers WEIGHTS PHOTO` is the OpenCV 4 script that whole processes race.
"""

import sys
from pathlib import Path


def opencv_detector(weights, size=None, conf=0.25, threads=None):
    """OpenCV 4's DetectionModel, whose decoding and NMS are C++: BGR to (ids, scores, xywh)."""
    import re

    import cv2
    import numpy as np

    cfg = Path(weights).with_suffix(".cfg")
    sides = [re.search(rf"^{key} *= *(\d+)", cfg.read_text(), re.M) for key in ("width", "height")]
    if threads:
        cv2.setNumThreads(threads)
    if conf < 0.2:  # its [yolo] layer zeroes the scores under `thresh`, which is 0.2 by default
        text = cfg.read_text().replace("[yolo]", f"[yolo]\nthresh={conf}")
        buffers = np.frombuffer(text.encode(), np.uint8), np.fromfile(weights, np.uint8)
        model = cv2.dnn.DetectionModel(cv2.dnn.readNetFromDarknet(*buffers))
    else:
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


def _opencv_annotator(weights, conf=0.25):
    """Detects in a BGR image, draws the boxes and captions on it, and returns their number."""
    import cv2

    detect = opencv_detector(weights, conf=conf)

    def annotate(bgr):
        class_ids, scores, boxes = detect(bgr)
        for class_id, score, box in zip(class_ids, scores, boxes, strict=True):
            cv2.rectangle(bgr, box, (0, 255, 0), 2)
            cv2.putText(bgr, f"{class_id} {score:.2f}", box[:2], 0, 0.8, (0, 255, 0), 2)
        return len(boxes)

    return annotate


def opencv_annotated_photos(weights, folder, out, conf=0.25):
    import cv2

    annotate = _opencv_annotator(weights, conf)
    Path(out).mkdir(parents=True, exist_ok=True)

    def write(path):
        boxes = annotate(bgr := cv2.imread(str(path)))
        cv2.imwrite(f"{out}/{path.name}", bgr)
        return boxes

    return lambda: sum(map(write, sorted(Path(folder).iterdir())))


def opencv_annotated_video(weights, video, out):
    """It writes MPEG-4 part 2, since OpenCV's wheels have no H.264 encoder."""
    import cv2

    annotate = _opencv_annotator(weights)

    def loop():
        reader, boxes = cv2.VideoCapture(video), 0
        size = int(reader.get(cv2.CAP_PROP_FRAME_WIDTH)), int(reader.get(cv2.CAP_PROP_FRAME_HEIGHT))
        writer = cv2.VideoWriter(out, cv2.VideoWriter.fourcc(*"mp4v"), 30, size)
        while (grabbed := reader.read())[0]:
            boxes += annotate(grabbed[1])
            writer.write(grabbed[1])
        writer.release()
        return boxes

    return loop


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
