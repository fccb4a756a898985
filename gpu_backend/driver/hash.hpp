#pragma once

#include <string>
#include <string_view>

namespace infer {

/// 128 bits in hexadecimal: enough to stand for the bytes themselves.
std::string hash_of(std::string_view bytes);

}  // namespace infer
