# Rowfold's stand-in for the HIP runtime. This folder is off CMake's search path, so that it never hides ROCm.
if(NOT TARGET hip::host)
  get_filename_component(_rowfold_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(hip::host SHARED IMPORTED)
  set_target_properties(hip::host PROPERTIES
    IMPORTED_LOCATION "${_rowfold_prefix}/lib/librowfold_hip.so"
    IMPORTED_SONAME librowfold_hip.so
    INTERFACE_INCLUDE_DIRECTORIES "${_rowfold_prefix}/include/rowfold-hip")
endif()
