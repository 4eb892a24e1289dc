cmake_minimum_required(VERSION 3.20)
project(survrelief LANGUAGES CXX)

option(SURVRELIEF_WERROR "Treat compiler warnings as errors" OFF)
option(SURVRELIEF_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SURVRELIEF_CHECKSUMS "Build platforms/checksums.cpp in place of the Python module" OFF)
# On macOS and Windows scikit-learn's wheels bring an OpenMP runtime, and a second one in the same
# process can abort or hang.
include(CMakeDependentOption)
cmake_dependent_option(SURVRELIEF_OPENMP "Take threads from OpenMP, and not from std::thread" ON
                       "NOT APPLE;NOT WIN32" OFF)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "survrelief's kernels use GNU vector extensions: build with GCC or Clang.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation could hand AVX code to callers that run on any processor.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

# Fused multiply-adds round differently, and not every instruction set has them.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math -Wall -Wextra -Wshadow)
# GCC for x86 would copy a tile's short rows with a string instruction, which is slow to start.
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-mstringop-strategy=libcall has_stringop_strategy)
if(has_stringop_strategy)
  add_compile_options(-mstringop-strategy=libcall)
endif()
# Hot loops join conditions with & on purpose, to avoid branches.
add_compile_options($<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-bitwise-instead-of-logical>)
include_directories(cpp)
if(SURVRELIEF_WERROR)
  add_compile_options(-Werror)
endif()
if(MINGW)
  # Python would not find the compiler's own DLLs.
  add_link_options(-static)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC spills AVX registers with aligned moves, but aligns the Windows stack to only 16 bytes.
    add_compile_options(-Wa,-muse-unaligned-vector-move)
  endif()
endif()
if(SURVRELIEF_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
                      -O1 -g1 -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

add_library(survrelief STATIC
  cpp/concordance/concordance.cpp
  cpp/cox/elastic_net.cpp
  cpp/cox/logistic.cpp
  cpp/cox/partial_likelihood.cpp
  cpp/forest/every_cut.cpp
  cpp/forest/forest.cpp
  cpp/forest/grow.cpp
  cpp/forest/importance.cpp
  cpp/forest/node_statistics.cpp
  cpp/forest/predict.cpp
  cpp/forest/resample.cpp
  cpp/forest/shapley.cpp
  cpp/forest/small_trees.cpp
  cpp/forest/splitter.cpp
  cpp/forest/training_data.cpp
  cpp/genes/column_sums.cpp
  cpp/genes/interpolation.cpp
  cpp/genes/rank_scores.cpp
  cpp/genes/rounded_genes.cpp
  cpp/genes/scaling.cpp
  cpp/genes/slab_means.cpp
  cpp/relief/coded_relief.cpp
  cpp/relief/coded_rows.cpp
  cpp/relief/column_coding.cpp
  cpp/relief/irelief.cpp
  cpp/relief/margins.cpp
  cpp/relief/nearest.cpp
  cpp/relief/neighbors.cpp
  cpp/relief/packed_rows.cpp
  cpp/relief/pair_sums.cpp
  cpp/relief/relieff.cpp
  cpp/relief/surf.cpp
  cpp/relief/weighted_distances.cpp
  cpp/runtime/job_thread.cpp
  cpp/runtime/matrix.cpp
  cpp/runtime/sort.cpp
  cpp/runtime/team.cpp
  cpp/simd/dispatch.cpp
  cpp/text/numbers.cpp)

find_package(Threads REQUIRED)
target_link_libraries(survrelief PUBLIC Threads::Threads)
if(SURVRELIEF_OPENMP)
  find_package(OpenMP)
endif()
if(SURVRELIEF_OPENMP AND OpenMP_CXX_FOUND)
  target_link_libraries(survrelief PUBLIC OpenMP::OpenMP_CXX)
endif()

function(add_kernels name)
  add_library(kernels_${name} OBJECT cpp/simd/kernels.cpp)
  target_compile_definitions(kernels_${name} PRIVATE SURVRELIEF_KERNELS=${name}_kernels)
  target_compile_options(kernels_${name} PRIVATE ${ARGN})
  target_sources(survrelief PRIVATE $<TARGET_OBJECTS:kernels_${name}>)
endfunction()

add_kernels(baseline)
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("#ifndef __x86_64__\n#error\n#endif\nint main() {}" TARGET_IS_X86_64)
if(TARGET_IS_X86_64)
  set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
  add_kernels(avx2 -mavx2)
  add_kernels(avx512 ${avx512})
  add_kernels(avx512_popcount ${avx512} -mavx512vpopcntdq)
endif()

if(SURVRELIEF_CHECKSUMS)
  add_executable(checksums platforms/checksums.cpp)
  target_link_libraries(checksums PRIVATE survrelief)
  return()
endif()

set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_core
  cpp/bindings/concordance.cpp
  cpp/bindings/cox.cpp
  cpp/bindings/forest.cpp
  cpp/bindings/module.cpp
  cpp/bindings/genes.cpp
  cpp/bindings/relief.cpp
  cpp/bindings/text.cpp)
target_link_libraries(_core PRIVATE survrelief)
install(TARGETS _core DESTINATION survrelief)
