"""Scoring detections against labels: COCO and VOC AP, the best threshold, and what goes wrong."""
