"""The functions that `import yolokit` offers, which put the lower layers together."""
