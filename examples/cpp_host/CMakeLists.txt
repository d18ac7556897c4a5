# cmake -S . -B build -DCMAKE_BUILD_TYPE=Release \
#   -DCMAKE_PREFIX_PATH=$(python -c "import torch_ext; print(torch_ext.cmake_prefix_path())")
cmake_minimum_required(VERSION 3.25)
project(run_model LANGUAGES CXX)

find_package(mylib REQUIRED)
add_executable(run_model run_model.cpp)
target_link_libraries(run_model PRIVATE mylib::mylib)
