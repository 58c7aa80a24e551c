"""The reproduction of both papers, which `benchmarks/reproduce.py` runs."""
