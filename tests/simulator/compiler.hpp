#pragma once

#include <string>

namespace simulator {

/// The PTX that Clang and libclc make of a program in OpenCL C. Throws a Fault with their messages if they cannot.
std::string compile(const std::string& source);

}  // namespace simulator
