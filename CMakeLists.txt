# Builds the CUDA kernels ahead of time, for profiling. The Python package does not need this:
# CuPy compiles the same files on first use.
cmake_minimum_required(VERSION 3.20)
project(fastgc LANGUAGES NONE)

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  set(left_out "No CUDA compiler was found, so the kernels and profile_spmm are left out.")
  message(STATUS "${left_out} Put nvcc on the PATH to build them.")
  add_custom_target(no_cuda ALL COMMAND ${CMAKE_COMMAND} -E echo "${left_out}" VERBATIM)
  # A failed search is not remembered, so that a compiler installed later is found.
  unset(CMAKE_CUDA_COMPILER CACHE)
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80 90)
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
enable_language(CUDA)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
# CuPy flushes denormals too, so the profiler sees the code that Python runs.
add_compile_options(--generate-line-info --ftz=true --ptxas-options=--warn-on-spills)

set(kernels ${PROJECT_SOURCE_DIR}/kernels/fastgc_kernels/cuda)
add_library(fastgc_cuda STATIC ${kernels}/spmm.cu)
target_compile_definitions(fastgc_cuda PRIVATE SPMM_INSTANTIATE_ALL)

add_executable(profile_spmm benchmarks/gpu/profile_spmm.cu)
target_include_directories(profile_spmm PRIVATE ${kernels})
