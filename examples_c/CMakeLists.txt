# Builds the demo and the C++ example against an installed Raddle:
#
#   cmake -S examples_c -B FOLDER -DCMAKE_PREFIX_PATH=PREFIX && cmake --build FOLDER
cmake_minimum_required(VERSION 3.16)
project(raddle_examples C CXX)

find_package(raddle 0.1 REQUIRED)

add_executable(demo demo.c)
target_compile_features(demo PRIVATE c_std_11)
target_link_libraries(demo PRIVATE raddle::raddle)

add_executable(merge merge.cpp)
target_compile_features(merge PRIVATE cxx_std_17)
target_link_libraries(merge PRIVATE raddle::raddle)
