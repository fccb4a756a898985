#pragma once

#include <string_view>

namespace infer {

std::string_view version();

}  // namespace infer
