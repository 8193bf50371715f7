"""How a detector is set for scoring. Importing this is light."""

EVAL_CONF = 0.001
"""AP integrates the whole curve, whose tail is made of faint detections."""

EVAL_DETECTIONS = 100
"""Detections an image, as in COCO."""
