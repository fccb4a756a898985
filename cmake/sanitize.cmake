# The host's code under AddressSanitizer and UndefinedBehaviorSanitizer, with the coverage counters that libFuzzer reads.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "INFER_SANITIZE needs Clang, which has libFuzzer")
endif()
set(sanitizers -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -gline-tables-only -D_GLIBCXX_ASSERTIONS)
add_link_options(${sanitizers})
