cmake_minimum_required(VERSION 3.25)
project(probe LANGUAGES CXX)

find_package(mylib REQUIRED)
add_library(probe SHARED probe.cpp replay.cpp)
target_link_libraries(probe PRIVATE mylib::mylib)
