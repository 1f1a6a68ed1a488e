cmake_minimum_required(VERSION 3.26)
project(bucketwise LANGUAGES CXX)

if(MSVC)
  message(FATAL_ERROR "The kernels use vector types that Visual C++ lacks. Put MinGW-w64's g++ on the PATH, "
                      "set CMAKE_GENERATOR=Ninja and CXX=g++, and build again.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# scikit-build-core names the last component where it builds for the stable ABI, which is from Python 3.12.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  # nanobind 3.1 uses stderr, which neither libc++ nor Python's limited API includes for it.
  add_compile_options("SHELL:-include stdio.h")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NOMINSIZE STABLE_ABI ${sources})
target_include_directories(_native PRIVATE native ${PROJECT_BINARY_DIR}/generated)
target_compile_options(_native PRIVATE -Wall -Wextra -Wno-psabi)
target_link_libraries(_native PRIVATE Threads::Threads)

# The search never reads the processor's flags, and its loops are vectorised only if they need not keep them.
set_source_files_properties(native/search/dual.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)

# Each folder with a bind.cpp is a submodule.
file(GLOB submodules CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/native native/*/bind.cpp)
list(TRANSFORM submodules REPLACE "(.*)/bind.cpp" "SUBMODULE(\\1)\n")
list(JOIN submodules "" submodules)
file(CONFIGURE OUTPUT generated/submodules.inc CONTENT "${submodules}")

# The kernels for a GPU go into the module as text. CuPy compiles them for the card that the user has.
set(device_files native/device/launch.hpp native/device/kernels.cu)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${device_files})
foreach(name IN LISTS device_files)
  file(READ ${name} text)
  string(APPEND device_source "${text}")
endforeach()
file(CONFIGURE OUTPUT generated/device_source.inc CONTENT "R\"cuda(@device_source@)cuda\"\n" @ONLY)

# The compiler is asked, since CMAKE_SYSTEM_PROCESSOR names the host when a Mac builds for the other processor.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" BUCKETWISE_X86)
set(kernels native/runtime/kernels)
if(BUCKETWISE_X86)
  # Only these two files use wide vectors, and the processor is asked before either runs.
  target_compile_definitions(_native PRIVATE BUCKETWISE_X86)
  set_source_files_properties(${kernels}/avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-ffp-contract=fast")
  set_source_files_properties(${kernels}/avx512.cpp PROPERTIES COMPILE_OPTIONS "-mavx512f;-mfma;-ffp-contract=fast")
  if(WIN32 OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(_native PRIVATE -mpopcnt)  # with GCC and glibc, the loader chooses it for the loops that need it
  endif()
else()
  # Outside the kernels, sums round as they do on x86-64, so that orders and bounds are the same everywhere.
  target_compile_options(_native PRIVATE -ffp-contract=off)
  set_source_files_properties(${kernels}/portable.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
endif()

if(MINGW)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC spills wide vectors with aligned moves to a stack that Windows aligns to 16 bytes only (GCC bug 54412).
    target_compile_options(_native PRIVATE -Wa,-muse-unaligned-vector-move)
  endif()
  target_link_options(_native PRIVATE -static)  # so that the module needs none of MinGW's DLLs
endif()

install(TARGETS _native LIBRARY DESTINATION bucketwise)

# The wheel carries the notices of what is compiled into it, taken from the very copies that are compiled.
function(install_notice name text)
  if(NOT text MATCHES "Copyright")
    message(FATAL_ERROR "The licence of ${name} was not found, and the wheel must carry it.")
  endif()
  file(WRITE ${PROJECT_BINARY_DIR}/notices/${name}.txt "${text}")
  install(FILES ${PROJECT_BINARY_DIR}/notices/${name}.txt DESTINATION bucketwise/notices)
endfunction()

function(install_notice_of_header name header)
  file(READ ${header} text)
  string(FIND "${text}" "#ifndef" end)
  string(SUBSTRING "${text}" 0 ${end} text)
  install_notice(${name} "${text}")
endfunction()

file(GLOB licence ${NB_DIR}/LICENSE ${NB_DIR}-*.dist-info/LICENSE ${NB_DIR}-*.dist-info/licenses/LICENSE)
list(GET licence 0 licence)
file(READ ${licence} text)
install_notice(nanobind "${text}")
install_notice_of_header(robin-map ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h)
if(MINGW)
  find_file(winpthreads pthread.h PATHS ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES} NO_DEFAULT_PATH REQUIRED)
  install_notice_of_header(winpthreads ${winpthreads})
endif()
