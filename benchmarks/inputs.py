"""The benchmarks' inputs: real ones from ../shared, and ones generated from those."""

from fractions import Fraction

from benchmarks.harness import SHARED, WORK

PHOTOS = SHARED / "media" / "photos"
PHOTO = PHOTOS / "dog.jpg"
VIDEO = SHARED / "media" / "video" / "road.mp4"
COCO_PHOTOS = SHARED / "datasets" / "coco206" / "val2017"


def real_model(name="yolo-fastest-1.1-xl"):
    return SHARED / "models" / name / f"{name}.weights"


def generated_model(name, classes=80):
    """An official cfg with generated weights, which find at most a few boxes in a photo."""
    from tests.support.models import write_model
    from yolokit.media.images import read_image

    path = WORK / "models" / f"{name}-{classes}.weights"
    if not path.with_suffix(".cfg").exists():
        cfg = (SHARED / "cfg" / "alexeyab" / f"{name}.cfg").read_text()
        cfg = cfg.replace("classes=80", f"classes={classes}")
        cfg = cfg.replace("filters=255", f"filters={3 * (5 + classes)}")
        photos = [read_image(photo) for photo in sorted(PHOTOS.iterdir())]
        write_model(path, cfg, images=photos, objectness=-3.8)
    return path


def resized_photos(width, height, count, suffix=".jpg"):
    """A folder of COCO photos, each tiled over the size so that its detail stays natural."""
    import numpy as np

    from yolokit.core.files import write_atomically
    from yolokit.media.images import encode_image, read_image

    folder = WORK / f"photos-{width}x{height}-{count}-{suffix[1:]}"
    for number, photo in enumerate(sorted(COCO_PHOTOS.iterdir())[:count]):
        if not (path := folder / f"{number:03d}{suffix}").exists():
            tile = read_image(photo).repeat(2, axis=0).repeat(2, axis=1)
            tiled = np.tile(tile, (height // len(tile) + 1, width // tile.shape[1] + 1, 1))
            write_atomically(path, encode_image(tiled[:height, :width], suffix))
    return folder


def many_files(count):
    """A folder of `count` links to the COCO photos."""
    folder, photos = WORK / f"files-{count}", sorted(COCO_PHOTOS.iterdir())
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        if not (link := folder / f"{number:05d}.jpg").is_symlink():
            link.symlink_to(photos[number % len(photos)])
    return folder


def street_video(height, frames):
    """Traffic at 16:9 and 30 frames a second, in H.264 with CABAC and B-frames."""
    import av

    from yolokit.core.files import atomic_path

    path = WORK / f"street-{height}p-{frames}.mp4"
    if path.exists():
        return path
    with atomic_path(path) as temporary, av.open(temporary, "w") as container:
        stream = container.add_stream("libx264", 30, options={"preset": "superfast"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.thread_type = height * 16 // 9, height, "AUTO"
        for number, frame in zip(range(frames), _endless(VIDEO), strict=False):
            frame.pts, frame.time_base, frame.pict_type = number, Fraction(1, 30), 0
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def _endless(video):
    import av

    while True:
        with av.open(video) as container:
            yield from container.decode(video=0)
