# The host's code under AddressSanitizer and UndefinedBehaviorSanitizer, with the coverage counters that libFuzzer reads.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "INFER_SANITIZE needs Clang, which has libFuzzer")
endif()
set(sanitizers -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -gline-tables-only -D_GLIBCXX_ASSERTIONS)
add_link_options(${sanitizers})

# Parsing these takes most of the time of an unoptimised build.
function(infer_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <filesystem> <functional> <map> <memory> <optional> <set> <variant> <fmt/format.h> ${ARGN})
endfunction()
