"""The runtimes that compute a network. Each is imported only when it is chosen."""
