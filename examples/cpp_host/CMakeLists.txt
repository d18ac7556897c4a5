# cmake -S . -B build -DMYLIB_LIBRARY=$(python -c "import torch_ext; print(torch_ext.library_path())")
cmake_minimum_required(VERSION 3.25)
project(run_model LANGUAGES CXX)

include(../../cmake/MylibTorch.cmake)
add_executable(run_model run_model.cpp)
target_compile_features(run_model PRIVATE cxx_std_20)
target_link_libraries(run_model PRIVATE mylib::torch -Wl,--no-as-needed ${MYLIB_LIBRARY})
