# Rowfold's @LIBRARY@. It brings ROCm's HIP runtime if CMake finds one, and otherwise Rowfold's stand-in.
get_filename_component(_rowfold_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET hip::host)
  find_package(hip QUIET CONFIG)
endif()
include("${_rowfold_prefix}/share/rowfold/hip/hip-config.cmake")

set(@LIBRARY@_INCLUDE_DIRS "${_rowfold_prefix}/include" "${_rowfold_prefix}/include/@LIBRARY@")
set(@LIBRARY@_LIBRARIES roc::@LIBRARY@)
set(@LIBRARY@_FORTRAN_DIR "${_rowfold_prefix}/share/rowfold/fortran")

if(NOT TARGET roc::@LIBRARY@)
  add_library(roc::@LIBRARY@ SHARED IMPORTED)
  set_target_properties(roc::@LIBRARY@ PROPERTIES
    IMPORTED_LOCATION "${_rowfold_prefix}/lib/lib@LIBRARY@.so.1"
    IMPORTED_SONAME lib@LIBRARY@.so.1
    INTERFACE_INCLUDE_DIRECTORIES "${@LIBRARY@_INCLUDE_DIRS}"
    INTERFACE_LINK_LIBRARIES hip::host)
endif()
