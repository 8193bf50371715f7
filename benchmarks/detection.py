"""Detection on default settings, against OpenCV 4 DNN and PyTorch-YOLOv3."""

from benchmarks import inputs, peers
from benchmarks.harness import compare, ours, peer, race, whole_process
from benchmarks.parts import run_parts


def array(weights, photo, options=None):
    import yolokit
    from yolokit.media.images import read_image

    detector, image = yolokit.load(weights, **options or {}), read_image(photo)
    return lambda: len(detector(image))


def share_outside_network(weights, photo):
    """Times the engine's own call from inside each detection, so both see the same noise."""
    import time

    import openvino

    detect, infer = array(weights, photo), openvino.InferRequest.infer
    inside, shares = [], []

    def timed_infer(*arguments, **keywords):
        start = time.perf_counter()
        infer(*arguments, **keywords)
        inside.append(time.perf_counter() - start)

    def measure():
        start = time.perf_counter()
        detect()
        shares.append((time.perf_counter() - start) / inside[-1] - 1)
        return sorted(shares)[len(shares) // 2]

    openvino.InferRequest.infer = timed_infer
    return measure


def folder(weights, photos, options=None):
    import yolokit

    detector = yolokit.load(weights, **options or {})
    return lambda: sum(map(len, detector.stream(photos)))


def single_images():
    for name, goal in [("yolov3", 2.3), ("yolov3-tiny", 3.5), ("yolo-fastest-1.1-xl", 5)]:
        is_real = name.startswith("yolo-fastest")  # PyTorch-YOLOv3 has no grouped convolutions
        job = inputs.real_model(name) if is_real else inputs.generated_model(name), inputs.PHOTO
        others = {"OpenCV 4": peer(peers.opencv_array, *job)}
        if not is_real:
            others["PyTorch-YOLOv3"] = peer(peers.pytorchyolo_array, *job)
        compare(f"array to boxes, {name}", ours(array, *job), others, goal)
        exact = ours(array, *job, {"precision": "float32"})
        compare(f"array to boxes, {name}, float32", exact, others, rounds=3)
    case = ours(share_outside_network, inputs.generated_model("yolov3"), inputs.PHOTO)
    share = race({"share": case}, rounds=1, seconds=1)["share"]["result"]
    print(f"all that is not the network, yolov3: {share:.1%} (goal: under 3%)")


def folders():
    for title, photos, goal in [
        ("206 ordinary photos", inputs.COCO_PHOTOS, 5),
        ("24 photos of 12 megapixels", inputs.resized_photos(4000, 3000, 24), 4),
    ]:
        job = inputs.real_model(), photos
        others = {"OpenCV 4": peer(peers.opencv_folder, *job)}
        compare(title, ours(folder, *job), others, goal, rounds=3)
        exact = ours(folder, *job, {"precision": "float32"})
        compare(f"{title}, float32", exact, others, rounds=1)


def whole_processes():
    job = inputs.generated_model("yolov3"), inputs.PHOTO
    others = {"OpenCV 4": peer(whole_process, "-m", "benchmarks.peers", *job)}
    for precision, goal in [("auto", 3), ("float32", None)]:
        own = ours(whole_process, "-m", "yolokit", "detect", *job, "--precision", precision)
        race({"fill the cache": own}, rounds=1, seconds=0, warm_up=False)
        title = f"whole process, yolov3, precision {precision}"
        results = compare(title, own, others, goal, rounds=3, seconds=0)
        mine, theirs = (results[name]["peak_mib"] for name in ("yolokit", "OpenCV 4"))
        print(f"  memory: {mine / theirs:.0%} (goal: 40%); {mine:.0f} MiB against {theirs:.0f}")


if __name__ == "__main__":
    run_parts(single_images, folders, whole_processes)
