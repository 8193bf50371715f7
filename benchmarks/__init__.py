"""Side-by-side speed measurements; docs/performance.md says how to run them."""
