cmake_minimum_required(VERSION 3.13)
project(which C)

find_package(Libevent 2.1 REQUIRED)
find_package(Libevent 2.1 REQUIRED COMPONENTS core extra pthreads ${ALSO})

add_executable(which which.c)
target_compile_options(which PRIVATE -Wall -Wextra -Werror)
target_link_libraries(which PRIVATE libevent::core libevent::pthreads ${LIBEVENT_LIBRARIES})

add_executable(tls tls.c)
target_link_libraries(tls PRIVATE libevent::openssl libevent::core)
