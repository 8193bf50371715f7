"""The mathematics and the data model, on plain arrays."""
