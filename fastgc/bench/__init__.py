"""The peers that benchmarks run beside fastgc."""
