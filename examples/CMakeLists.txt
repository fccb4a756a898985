# A project of its own, which uses an installed infer.
cmake_minimum_required(VERSION 3.25)
project(infer_examples LANGUAGES C CXX)

find_package(infer REQUIRED)

add_executable(classify_c classify.c)
target_link_libraries(classify_c PRIVATE infer::infer)

add_executable(classify_cpp classify.cpp)
target_compile_features(classify_cpp PRIVATE cxx_std_17)
target_link_libraries(classify_cpp PRIVATE infer::infer)
