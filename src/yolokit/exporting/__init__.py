"""Writing a model for other runtimes, and proving that the file is the same model."""
