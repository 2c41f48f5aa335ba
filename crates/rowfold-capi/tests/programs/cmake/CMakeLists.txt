cmake_minimum_required(VERSION 3.16)
project(user C)

find_package(hipsparse 3.1 REQUIRED)
find_package(rocsparse REQUIRED)

add_executable(product product.c)
target_link_libraries(product PRIVATE roc::hipsparse roc::rocsparse)
