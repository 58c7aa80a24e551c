"""Kernels of fastgc: functions on arrays, one package for each backend."""
