"""The graph as a torch module, and the engine that runs it."""
