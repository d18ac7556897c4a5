# GoogleTest is built from its sources, so that it follows the compiler, target and sanitizers.
set(MYLIB_GOOGLETEST /usr/src/googletest CACHE PATH "A GoogleTest source tree")
set(BUILD_GMOCK OFF)
set(INSTALL_GTEST OFF)
block()
  set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)
  set(CMAKE_CXX_FLAGS_RELEASE -O0)
  add_subdirectory("${MYLIB_GOOGLETEST}" googletest EXCLUDE_FROM_ALL SYSTEM)
endblock()

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(mylib_tests ${test_sources})
target_link_libraries(mylib_tests PRIVATE mylib_engine TBB::tbb gtest_main)
target_compile_options(mylib_tests PRIVATE -O1 -fopenmp-simd -DMYLIB_OPENMP_SIMD)
target_precompile_headers(mylib_tests PRIVATE <gtest/gtest.h> <algorithm> <cmath> <random>)
if(MYLIB_SANITIZE_THREADS)
  # GCC 12's ThreadSanitizer does not start under the wider address randomisation of recent kernels.
  # Docker does not let a process turn that off, so there the tests have to start as they are.
  set(launcher setarch ${CMAKE_SYSTEM_PROCESSOR} --addr-no-randomize)
  execute_process(COMMAND ${launcher} true RESULT_VARIABLE refused ERROR_QUIET)
  if(refused)
    unset(launcher)
  endif()
endif()
# Most tests keep one core busy, and under the sanitizers they take minutes.
foreach(shard RANGE 3)
  add_test(NAME mylib_tests_${shard} COMMAND ${launcher} $<TARGET_FILE:mylib_tests>)
  set_property(TEST mylib_tests_${shard} PROPERTY ENVIRONMENT GTEST_TOTAL_SHARDS=4
               GTEST_SHARD_INDEX=${shard})
endforeach()
