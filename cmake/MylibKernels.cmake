# mylib_add_kernels(<target> <source>...)
#
# Compiles the sources once for each instruction set and adds the objects to <target>, whose include
# directories, definitions and options they share.
function(mylib_add_kernels target)
  set(isas baseline)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND isas avx2 avx512)
  endif()
  if(MYLIB_ONLY_ISA)
    set(isas ${MYLIB_ONLY_ISA})
  endif()
  set(avx2_flags -mavx2 -mfma -mf16c)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  # Of several copies of an inline function the linker keeps the first, so baseline must lead.
  foreach(isa IN LISTS isas)
    set(objects ${target}_${isa})
    if(NOT TARGET ${objects})
      add_library(${objects} OBJECT)
      set_target_properties(${objects} PROPERTIES POSITION_INDEPENDENT_CODE ON
                            CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
      target_compile_features(${objects} PRIVATE cxx_std_20)
      target_include_directories(${objects} PRIVATE $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
      string(TOUPPER ${isa} upper)
      target_compile_definitions(${objects} PRIVATE MYLIB_ISA=${isa} MYLIB_ISA_${upper}
                                 $<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>)
      # Contraction into FMA would give each instruction set its own bits. The ABI of vectors is of no
      # concern, since none leaves its source file.
      target_compile_options(${objects} PRIVATE $<TARGET_PROPERTY:${target},COMPILE_OPTIONS>
                             ${${isa}_flags} -ffp-contract=off -fno-math-errno -fno-trapping-math
                             -Wno-psabi)
      target_sources(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
    endif()
    target_sources(${objects} PRIVATE ${ARGN})
  endforeach()
endfunction()
