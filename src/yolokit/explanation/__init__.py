"""`yolokit explain`: one image's way through the detector, as an interactive page.

Every number comes from the functions that detection and training call. The page's script
only selects and shows.
"""
