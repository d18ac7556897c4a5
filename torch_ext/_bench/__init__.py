"""Benchmarks against stock ATen. Private: use `python -m torch_ext bench`."""
