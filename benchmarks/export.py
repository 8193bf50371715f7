"""INT8's accuracy and speed, and imported checkpoints against PyTorch-YOLOv3 itself."""

import time
from pathlib import Path

from benchmarks import inputs, peers
from benchmarks.detection import array
from benchmarks.harness import WORK, compare, ours, peer, race
from benchmarks.parts import run_parts

OUT = WORK / "exports"
COCO_MODELS = ("yolo-fastest-1.1", "yolo-fastest-1.1-xl", "mobilenetv2-nano-coco")


def accuracy():
    """Each written file is scored again, apart from the export that made it."""
    import yolokit

    data = inputs.COCO_PHOTOS.parent
    for name in COCO_MODELS:
        for suffix, engine in [(".xml", "openvino"), (".onnx", "onnxruntime")]:
            source, start = inputs.real_model(name), time.perf_counter()
            result = yolokit.export(source, out=OUT / f"{name}-int8{suffix}", int8=data)
            seconds = time.perf_counter() - start
            before, after = (
                100 * yolokit.evaluate(model, data, engine=engine)["AP"]
                for model in (source, result)
            )
            print(
                f"{name}{suffix}: AP {before:.2f} to {after:.2f} "
                f"(goal 0.5 lost: {'met' if before - after <= 0.5 else 'MISSED'}), "
                f"{len(result.float_layers)} layers in float, exported in {seconds:.0f} s",
                flush=True,
            )


def plain_openvino(onnx_file, photo):
    """OpenVINO's defaults on a float export, with OpenCV's resizing and NMS."""
    import cv2
    import openvino

    compiled, image = openvino.compile_model(onnx_file, "CPU"), cv2.imread(photo)
    size = tuple(compiled.input().shape)[:1:-1]

    def detect():
        outputs = compiled(cv2.dnn.blobFromImage(image, 1 / 255, size, swapRB=True))
        boxes, scores = outputs["boxes"][0], outputs["scores"][0]
        rows = (scores.max(axis=1) > 0.25).nonzero()[0]
        boxes, scores = boxes[rows], scores[rows]
        boxes[:, 2:] -= boxes[:, :2]
        return len(cv2.dnn.NMSBoxesBatched(boxes, scores.max(1), scores.argmax(1), 0.25, 0.45))

    return detect


def all_int8(name, suffix):
    """A generated model with every layer in 8 bits. Random weights have no accuracy to guard."""
    from yolokit.api.models import LoadOptions, open_model
    from yolokit.exporting.calibration import calibrate
    from yolokit.exporting.graph_files import write_onnx, write_openvino
    from yolokit.exporting.int8 import quantised
    from yolokit.exporting.onnx_graph import GraphForm, build_onnx
    from yolokit.infer.preparation import fit_to_input
    from yolokit.media.images import read_image

    model, path = (
        open_model(inputs.generated_model(name), LoadOptions()),
        OUT / f"{name}-int8{suffix}",
    )
    photos = [fit_to_input(read_image(photo), model)[0] for photo in inputs.PHOTOS.iterdir()]
    convs = [layer for layer, _ in model.graph.convolutions()]
    model = quantised(calibrate(model, photos, 2), convs, unfused=suffix == ".onnx")
    (write_onnx if suffix == ".onnx" else write_openvino)(path, build_onnx(model, GraphForm()))
    return path


def speed():
    import yolokit

    source, photo = inputs.generated_model("yolov3"), inputs.PHOTO
    plain = yolokit.export(source, out=OUT / "yolov3.onnx").path
    int8 = ours(array, all_int8("yolov3", ".xml"), photo)
    others = {
        "OpenCV 4": peer(peers.opencv_array, source, photo),
        "PyTorch-YOLOv3": peer(peers.pytorchyolo_array, source, photo),
    }
    compare("yolov3 INT8, array to boxes", int8, others, 4, rounds=3)
    default = {"OpenVINO's default": ours(plain_openvino, plain, photo)}
    compare("yolov3 INT8, against a plain export", int8, default, 2, rounds=3)
    runtime = {"engine": "onnxruntime"}
    int8 = ours(array, all_int8("yolov3", ".onnx"), photo, runtime)
    floats = {"float32": ours(array, source, photo, runtime)}
    compare("yolov3 INT8 in ONNX Runtime", int8, floats, rounds=3)


def pytorchyolo_checkpoint(weights, photo, pth):
    """Saves the peer's own checkpoint, and gives what its own forward pass makes of a photo."""
    import cv2
    import numpy as np
    import torch

    package = peers.import_pytorchyolo()
    model = package.models.load_model(str(Path(weights).with_suffix(".cfg")), weights).eval()
    torch.save(model.state_dict(), pth)
    image = torch.from_numpy(cv2.imread(photo, cv2.IMREAD_COLOR_RGB)).permute(2, 0, 1) / 255
    rows, columns = (max(image.shape) - side for side in image.shape[1:])
    # What its PadSquare has imgaug do, which no longer imports with numpy 2.
    margins = (columns // 2, columns - columns // 2, rows // 2, rows - rows // 2)
    square = torch.nn.functional.pad(image, margins)
    with torch.no_grad():
        outputs = model(torch.nn.functional.interpolate(square[None], size=416, mode="nearest"))
    (found,) = package.utils.utils.non_max_suppression(outputs, 0.25, 0.45)
    found = package.utils.utils.rescale_boxes(found, 416, image.shape[1:])
    return lambda: {"rows": np.asarray(found).tolist()}


def imports():
    import numpy as np

    import yolokit

    for name in ("yolov3-tiny", "yolov3"):
        pth = OUT / f"{name}.pth"
        case = peer(pytorchyolo_checkpoint, inputs.generated_model(name), inputs.PHOTO, pth)
        rows = np.array(race({"peer": case}, rounds=1, seconds=0)["peer"]["result"]["rows"])
        found = yolokit.load(pth, precision="float32", multi_label=True)(inputs.PHOTO)
        theirs = rows[:, :4].clip(0, [*found.size] * 2)
        shown = (theirs[:, 2:] > theirs[:, :2]).all(axis=1)
        gaps = np.abs(theirs[shown, None] - found.boxes).max(axis=2)
        nearest = (gaps + 1e9 * (rows[shown, 5:] != found.class_ids)).argmin(axis=1)
        print(
            f"{name}.pth: PyTorch-YOLOv3's {shown.sum()} boxes (it stops at 300) are within "
            f"{np.abs(rows[shown, 4] - found.scores[nearest]).max():.1g} in score and "
            f"{np.abs(theirs[shown] - found.boxes[nearest]).max():.2f} pixels of our {len(found)}"
        )


if __name__ == "__main__":
    OUT.mkdir(parents=True, exist_ok=True)
    run_parts(accuracy, speed, imports)
