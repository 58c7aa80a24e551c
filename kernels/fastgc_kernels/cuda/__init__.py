"""The sparse product on a GPU: `spmm` launches CUDA kernels through CuPy, `torch_spmm` needs none.

Nothing is imported here, so that either module loads without the other's packages.
"""
