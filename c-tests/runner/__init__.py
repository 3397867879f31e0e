"""The runner of the C tests."""
