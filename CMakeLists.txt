cmake_minimum_required(VERSION 3.25)
project(mylib VERSION 0.2.0 LANGUAGES CXX)

option(MYLIB_TORCH "Build the operators; OFF leaves the layers that need no LibTorch" ON)
option(MYLIB_TESTS "Build the GoogleTest suite" OFF)
option(MYLIB_WERROR "Treat warnings as errors" OFF)
option(MYLIB_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(MYLIB_SANITIZE_THREADS "Build with ThreadSanitizer, and a backend that it can follow" OFF)
set(MYLIB_TBB_LICENCES "" CACHE STRING "The licence files of a oneTBB that is to go into the package")
set(MYLIB_ONLY_ISA "" CACHE STRING "Private: the one instruction set of a test build, on x86-64")
# torch's wheels run on libgomp. Clang would bring libomp, a second pool spinning against the first.
string(COMPARE EQUAL "${CMAKE_CXX_COMPILER_ID}" GNU is_gcc)
option(MYLIB_OPENMP "Build the OpenMP backend, if the compiler has OpenMP" ${is_gcc})

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${MYLIB_WERROR})
add_compile_options(-Wall -Wextra -ffp-contract=off)
if(is_gcc)
  # By default g++ collects its garbage from 128 MB on, which takes a tenth of the build.
  add_compile_options(--param=ggc-min-heapsize=786432)
endif()
if(MYLIB_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  # Neither sees the use of a local that was never set. This makes its value an absurd one.
  add_compile_options(-ftrivial-auto-var-init=pattern)
  add_link_options(-fsanitize=address,undefined)
  add_compile_definitions(MYLIB_SANITIZE)
endif()
if(MYLIB_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
  add_compile_definitions(MYLIB_SANITIZE_THREADS)
endif()
if(MYLIB_ONLY_ISA)
  add_compile_definitions(MYLIB_ONLY_ISA=${MYLIB_ONLY_ISA})
endif()

include(cmake/MylibKernels.cmake)
set(TBB_FIND_RELEASE_ONLY ON)
find_package(TBB 2021 QUIET COMPONENTS tbb)
if(NOT TBB_FOUND AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  message(FATAL_ERROR "oneTBB 2021 or later is missing. An isolated build fetches it, so run the "
                      "same command without --no-build-isolation.")
elseif(NOT TBB_FOUND)
  message(FATAL_ERROR "oneTBB 2021 or later is missing. Install your system's, which in Debian is "
                      "libtbb-dev.")
endif()
find_package(Threads REQUIRED)
if(MYLIB_OPENMP)
  find_package(OpenMP)
endif()
if(MYLIB_TORCH)
  include(cmake/MylibTorch.cmake)
endif()

# The layers that know nothing of tensors. A family's own folder is compiled once, and the folders
# inside it once for each instruction set.
set(src csrc/mylib)
file(GLOB engine_sources CONFIGURE_DEPENDS ${src}/*/*.cpp)
file(GLOB kernel_sources CONFIGURE_DEPENDS ${src}/*/*/*.cpp)
foreach(sources engine_sources kernel_sources)
  list(FILTER ${sources} EXCLUDE REGEX "/${src}/(ops|override)/")
endforeach()
add_library(mylib_engine STATIC ${engine_sources})
target_include_directories(mylib_engine PUBLIC csrc)
# A source spends most of its time on headers and their templates, which several can share. So names
# in their anonymous namespaces must differ.
set_target_properties(mylib_engine PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 8)
target_link_libraries(mylib_engine PRIVATE TBB::tbb Threads::Threads ${CMAKE_DL_LIBS})
mylib_add_kernels(mylib_engine ${kernel_sources})
# The intrinsics and these take a kernel's source several seconds to parse.
foreach(objects mylib_engine_baseline mylib_engine_avx2 mylib_engine_avx512)
  if(TARGET ${objects})
    target_precompile_headers(${objects} PRIVATE ${src}/simd/vector.h ${src}/simd/isa.h <algorithm>
                              <array> <cmath> <span> <tuple>)
  endif()
endforeach()
# g++ 12 warns inside its own AVX-512 headers, and forgets the pragmas of a precompiled header. The
# other instruction sets still check the same sources.
if(is_gcc AND TARGET mylib_engine_avx512)
  target_compile_options(mylib_engine_avx512 PRIVATE -Wno-uninitialized -Wno-maybe-uninitialized)
endif()
# On Intel's Skylake family, a loop whose jump touches a 32-byte boundary misses the cache of decoded
# instructions. Without this padding, a kernel's speed depends on where the linker puts it.
set(pad_jumps -Wa,-mbranches-within-32B-boundaries)
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(${pad_jumps} MYLIB_CAN_PAD_JUMPS)
if(MYLIB_CAN_PAD_JUMPS)
  target_compile_options(mylib_engine PRIVATE ${pad_jumps})
endif()
file(GLOB unrolled_sources ${src}/reduce/definitions/*.cpp ${src}/map/kernels/*.cpp
     ${src}/index/kernels/*.cpp ${src}/order/kernels/sort.cpp
     ${src}/order/kernels/search.cpp ${src}/scan/kernels/*.cpp ${src}/window/kernels/*.cpp
     ${src}/product/kernels/*.cpp)
if(MYLIB_SANITIZE)
  # Checks on the addresses of locals keep unrolled vectors out of registers, and each of these files
  # would take minutes to compile. Their accesses to buffers, and their arithmetic, are still checked.
  set_property(SOURCE ${unrolled_sources} PROPERTY COMPILE_OPTIONS -fno-sanitize-address-use-after-scope
               -fno-sanitize=null,alignment,pointer-overflow,object-size,vptr,nonnull-attribute)
elseif(is_gcc AND CMAKE_BUILD_TYPE STREQUAL Release AND NOT MYLIB_SANITIZE_THREADS)
  # They do their own unrolling, so of -O3 they need only its vectorizer. That saves a quarter.
  # The passes that are switched off find nothing in loops of vectors, and would take another.
  set_property(SOURCE ${unrolled_sources} PROPERTY COMPILE_OPTIONS -O2 -fvect-cost-model=dynamic
               -fno-tree-vrp -fno-tree-pta -fno-ipa-modref -fno-schedule-insns2)
  # An exp is a longer chain than a core can see past, so those of several vectors must take turns.
  set_property(SOURCE ${src}/reduce/definitions/logsumexp.cpp APPEND PROPERTY COMPILE_OPTIONS
               -fschedule-insns -fsched-pressure)
endif()
if(OpenMP_CXX_FOUND)
  target_compile_definitions(mylib_engine PRIVATE MYLIB_HAS_OPENMP)
  target_link_libraries(mylib_engine PRIVATE OpenMP::OpenMP_CXX)
endif()

if(MYLIB_TORCH)
  file(GLOB_RECURSE torch_sources CONFIGURE_DEPENDS ${src}/ops/*.cpp ${src}/override/*.cpp)
  add_library(mylib SHARED ${torch_sources})
  target_include_directories(mylib PUBLIC csrc)
  file(STRINGS "${MYLIB_TORCH_ROOT}/include/ATen/functorch/Interpreter.h" wants_json REGEX "<nlohmann/")
  if(wants_json AND NOT EXISTS "${MYLIB_TORCH_ROOT}/include/nlohmann/json.hpp")
    target_include_directories(mylib SYSTEM PRIVATE csrc/shims)
  endif()
  target_link_libraries(mylib PUBLIC mylib::torch PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,mylib_engine>)
  target_precompile_headers(mylib PRIVATE <ATen/core/Tensor.h> <ATen/TensorOperators.h> <torch/library.h>)
  set_target_properties(mylib PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 8)
  target_compile_options(mylib PRIVATE $<$<CONFIG:Release>:-O2>)
  target_link_options(mylib PRIVATE LINKER:--no-undefined)
  set_target_properties(mylib PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/../../torch/lib"
                        BUILD_WITH_INSTALL_RPATH ON)

  # The prefix is the Python package. A wheel's oneTBB goes with it, since a build environment
  # vanishes. The system's stays where it is.
  install(TARGETS mylib LIBRARY DESTINATION lib)
  get_target_property(tbb_library TBB::tbb LOCATION)
  file(REAL_PATH "${tbb_library}" tbb_library)
  if(MYLIB_TBB_LICENCES)
    install(FILES "${tbb_library}" DESTINATION lib RENAME libtbb.so.12)
    install(FILES ${MYLIB_TBB_LICENCES} DESTINATION lib/licenses/oneTBB)
  else()
    cmake_path(GET tbb_library PARENT_PATH tbb_folder)
    if(NOT tbb_folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
      set_property(TARGET mylib APPEND PROPERTY INSTALL_RPATH "${tbb_folder}")
    endif()
  endif()
  # docs/extending.md says which of these are public. The others are included by those.
  foreach(header kernels/define_reduction.h ops/map_reduce.h override/override.h
          parallel/hints.h parallel/parallel.h parallel/range.h parallel/runtime.h
          base/cache.h base/divide.h base/export.h base/function_ref.h base/type.h
          simd/bytes.h simd/isa.h simd/math.h simd/prefetch.h simd/transpose.h
          simd/type_list.h simd/vector.h simd/widen.h
          reduce/kernels/across.h reduce/kernels/along.h reduce/kernels/boundary.h
          reduce/kernels/description.h reduce/kernels/reducer.h reduce/kernels/short_rows.h
          reduce/kernels/states.h)
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${src}/${header} DESTINATION include/mylib/${folder})
  endforeach()
  configure_file(cmake/mylibConfig.cmake.in mylibConfig.cmake @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/mylibConfig.cmake" cmake/MylibKernels.cmake
          cmake/MylibTorch.cmake DESTINATION lib/cmake/mylib)
  file(CONFIGURE OUTPUT torch_version.txt CONTENT "${MYLIB_TORCH_VERSION}")
  install(FILES "${PROJECT_BINARY_DIR}/torch_version.txt" DESTINATION lib)
endif()

if(MYLIB_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
