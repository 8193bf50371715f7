"""`yolokit serve`: a detector behind an HTTP interface and a page."""
