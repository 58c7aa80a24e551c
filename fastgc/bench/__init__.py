"""Benchmarks: the cases, the peers that run beside fastgc, and the reports."""
