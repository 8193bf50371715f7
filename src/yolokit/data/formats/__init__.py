"""One module a label format. Each has `read`, and those that can be written have `write`."""
