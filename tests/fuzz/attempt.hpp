#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string_view>

namespace infer {

/// Saves the bytes under that name in a folder of the process's own, and lets `read` try them. It may refuse them with
/// a message for the user. Any other exception ends the process, and so is a finding.
void attempt(std::string_view name, std::span<const uint8_t> bytes,
             const std::function<void(const std::filesystem::path&)>& read);

}  // namespace infer
