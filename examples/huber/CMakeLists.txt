# cmake -S . -B build -DCMAKE_BUILD_TYPE=Release \
#   -DCMAKE_PREFIX_PATH=$(python -c "import torch_ext; print(torch_ext.cmake_prefix_path())")
cmake_minimum_required(VERSION 3.25)
project(huber LANGUAGES CXX)

find_package(mylib REQUIRED)
add_library(huber SHARED operator.cpp)
target_link_libraries(huber PRIVATE mylib::mylib)
mylib_add_kernels(huber kernel.cpp)
