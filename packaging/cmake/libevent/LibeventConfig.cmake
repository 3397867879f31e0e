# find_package(Libevent [COMPONENTS core extra pthreads openssl]), served by eventide.
#
# Defines the targets libevent::COMPONENT, and LIBEVENT_LIBRARIES, LIBEVENT_LIBRARY, LIBEVENT_INCLUDE_DIRS,
# LIBEVENT_INCLUDE_DIR and LIBEVENT_VERSION. Set LIBEVENT_STATIC_LINK beforehand for the static library.

cmake_policy(VERSION 3.5...3.25)

function(_eventide_import)
  get_filename_component(here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(prefix "${here}/../../.." ABSOLUTE)

  set(offered core extra pthreads)
  set(wanted ${${CMAKE_FIND_PACKAGE_NAME}_FIND_COMPONENTS})
  # A program that uses bufferevents over TLS calls OpenSSL itself.
  if(NOT wanted OR "openssl" IN_LIST wanted)
    find_package(OpenSSL QUIET)
    if(OPENSSL_FOUND)
      list(APPEND offered openssl)
    endif()
  endif()
  if(NOT wanted)
    set(wanted ${offered})
  endif()

  foreach(component IN LISTS offered)
    set(target libevent::${component})
    if(TARGET ${target})
      continue()
    elseif(LIBEVENT_STATIC_LINK)
      add_library(${target} STATIC IMPORTED)
      set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${prefix}/lib/libevent_${component}.a"
        INTERFACE_LINK_LIBRARIES "pthread;${CMAKE_DL_LIBS}")
    else()
      set(soname libevent_${component}-2.1.so.7)
      add_library(${target} SHARED IMPORTED)
      set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${prefix}/lib/${soname}" IMPORTED_SONAME ${soname})
    endif()
    set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include")
    if(NOT component STREQUAL "core")
      set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES libevent::core)
    endif()
    if(component STREQUAL "openssl")
      set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES OpenSSL::SSL)
    endif()
  endforeach()

  set(libraries)
  set(whole TRUE)
  foreach(component IN LISTS wanted)
    set(found FALSE)
    if(component IN_LIST offered)
      set(found TRUE)
      list(APPEND libraries libevent::${component})
    elseif(${CMAKE_FIND_PACKAGE_NAME}_FIND_REQUIRED_${component})
      set(whole FALSE)
      set(${CMAKE_FIND_PACKAGE_NAME}_NOT_FOUND_MESSAGE
        "There is no component '${component}'. eventide has core, extra, pthreads and, if CMake finds OpenSSL, openssl."
        PARENT_SCOPE)
    endif()
    set(${CMAKE_FIND_PACKAGE_NAME}_${component}_FOUND ${found} PARENT_SCOPE)
    set(LIBEVENT_${component}_FOUND ${found} PARENT_SCOPE)
  endforeach()

  set(${CMAKE_FIND_PACKAGE_NAME}_FOUND ${whole} PARENT_SCOPE)
  set(LIBEVENT_FOUND ${whole} PARENT_SCOPE)
  set(LIBEVENT_LIBRARIES ${libraries} PARENT_SCOPE)
  set(LIBEVENT_LIBRARY ${libraries} PARENT_SCOPE)
  set(LIBEVENT_INCLUDE_DIRS "${prefix}/include" PARENT_SCOPE)
  set(LIBEVENT_INCLUDE_DIR "${prefix}/include" PARENT_SCOPE)
  set(LIBEVENT_VERSION ${${CMAKE_FIND_PACKAGE_NAME}_VERSION} PARENT_SCOPE)
endfunction()

_eventide_import()
