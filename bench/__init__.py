"""The benchmark driver. docs/performance.md gives its method and its commands."""
