#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/cli/grammar.hpp"

namespace infer {

/// A script that makes bash or zsh complete these commands, their flags and the flags' choices.
std::string completion_script(const std::vector<Command>& commands, std::string_view shell);

}  // namespace infer
