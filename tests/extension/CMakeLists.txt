# The example, and beside it the parts of the C++ interface that it does not use.
cmake_minimum_required(VERSION 3.25)
project(extension LANGUAGES CXX)

find_package(mylib REQUIRED)
find_package(OpenMP REQUIRED)  # For at::parallel_for.
add_subdirectory(../../examples/huber huber)
add_library(extension SHARED operators.cpp)
target_link_libraries(extension PRIVATE mylib::mylib OpenMP::OpenMP_CXX)
mylib_add_kernels(extension kernels.cpp)
