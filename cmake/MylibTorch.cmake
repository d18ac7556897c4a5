# Defines mylib::torch, MYLIB_TORCH_ROOT and MYLIB_TORCH_VERSION from the torch of Python_EXECUTABLE.
# find_package(Torch) is no use here: with a CUDA wheel it demands a CUDA toolkit.
if(TARGET mylib::torch)
  return()
endif()
find_package(Python REQUIRED COMPONENTS Interpreter)

set(_query [[
import torch
print(torch.__path__[0], torch.__version__, int(torch.compiled_with_cxx11_abi()), sep=";", end="")
]])
# pip's build isolation hides the user's packages through these two variables.
foreach(_unset "" "--unset=PYTHONPATH;--unset=PYTHONNOUSERSITE")
  execute_process(COMMAND "${CMAKE_COMMAND}" -E env ${_unset} "${Python_EXECUTABLE}" -c "${_query}"
                  OUTPUT_VARIABLE _answer ERROR_VARIABLE _complaint RESULT_VARIABLE _failed)
  if(NOT _failed)
    break()
  endif()
endforeach()
if(_failed)
  message(FATAL_ERROR "${Python_EXECUTABLE} cannot import torch. Activate an environment that has "
                      "torch, or install torch in this one, and run the same command again.\n"
                      "${_complaint}")
endif()
list(POP_FRONT _answer MYLIB_TORCH_ROOT MYLIB_TORCH_VERSION _cxx11_abi)
if(MYLIB_TORCH_VERSION VERSION_LESS 2.9)
  message(FATAL_ERROR "torch_ext needs torch 2.9 or later, but ${Python_EXECUTABLE} has "
                      "${MYLIB_TORCH_VERSION}.")
endif()

add_library(mylib::torch INTERFACE IMPORTED)
target_include_directories(mylib::torch INTERFACE "${MYLIB_TORCH_ROOT}/include"
                           "${MYLIB_TORCH_ROOT}/include/torch/csrc/api/include")
target_compile_definitions(mylib::torch INTERFACE _GLIBCXX_USE_CXX11_ABI=${_cxx11_abi})
target_link_libraries(mylib::torch INTERFACE "${MYLIB_TORCH_ROOT}/lib/libtorch_cpu.so"
                      "${MYLIB_TORCH_ROOT}/lib/libc10.so")
