cmake_minimum_required(VERSION 3.13)
project(which C)

find_package(Libevent 2.1.13 EXACT REQUIRED)
find_package(Libevent 2.1 REQUIRED COMPONENTS core extra pthreads ${ALSO})

add_executable(which which.c)
target_compile_options(which PRIVATE -Wall -Wextra -Werror)
target_link_libraries(which PRIVATE ${LIBEVENT_LIBRARY})
target_link_options(which PRIVATE -Wl,--as-needed)

add_executable(tls tls.c)
target_link_libraries(tls PRIVATE libevent::openssl libevent::core)

find_package(libev REQUIRED)
find_package(Libev 4.11 REQUIRED)

add_executable(which_ev which_ev.c)
target_link_libraries(which_ev PRIVATE libev::libev ${LIBEV_LIBRARY})

foreach(name LIBEVENT LIBEV)
  if(NOT ${name}_LIBRARY STREQUAL ${name}_LIBRARIES OR NOT ${name}_INCLUDE_DIR STREQUAL ${name}_INCLUDE_DIRS
      OR NOT EXISTS "${${name}_INCLUDE_DIR}/event2/watch.h")
    message(FATAL_ERROR "The variables of ${name} do not lead to eventide")
  endif()
endforeach()
