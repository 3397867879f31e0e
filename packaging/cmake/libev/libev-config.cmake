# find_package(libev) or find_package(Libev), served by eventide.
#
# Defines the target libev::libev, and LIBEV_LIBRARIES, LIBEV_LIBRARY, LIBEV_INCLUDE_DIRS, LIBEV_INCLUDE_DIR and
# LIBEV_VERSION. Set LIBEV_STATIC_LINK beforehand for the static library.

cmake_policy(VERSION 3.5...3.25)

function(_eventide_import_libev)
  get_filename_component(here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(prefix "${here}/../../.." ABSOLUTE)

  if(NOT TARGET libev::libev)
    if(LIBEV_STATIC_LINK)
      add_library(libev::libev STATIC IMPORTED)
      set_target_properties(libev::libev PROPERTIES IMPORTED_LOCATION "${prefix}/lib/libev.a"
        INTERFACE_LINK_LIBRARIES "pthread;${CMAKE_DL_LIBS}")
    else()
      add_library(libev::libev SHARED IMPORTED)
      set_target_properties(libev::libev PROPERTIES IMPORTED_LOCATION "${prefix}/lib/libev.so.4"
        IMPORTED_SONAME libev.so.4)
    endif()
    set_target_properties(libev::libev PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include")
  endif()

  set(LIBEV_FOUND TRUE PARENT_SCOPE)
  set(LIBEV_LIBRARIES libev::libev PARENT_SCOPE)
  set(LIBEV_LIBRARY libev::libev PARENT_SCOPE)
  set(LIBEV_INCLUDE_DIRS "${prefix}/include" PARENT_SCOPE)
  set(LIBEV_INCLUDE_DIR "${prefix}/include" PARENT_SCOPE)
  set(LIBEV_VERSION ${${CMAKE_FIND_PACKAGE_NAME}_VERSION} PARENT_SCOPE)
endfunction()

_eventide_import_libev()
