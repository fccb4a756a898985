#pragma once

#include <functional>
#include <string_view>

namespace infer {

enum class Severity {
  Progress,  ///< What a long build is doing now. The next such message replaces it, and an empty one ends the build.
  Note,
  Warning,
};

/// Takes what the engine has to say, on the thread that called the engine.
using Log = std::function<void(Severity, std::string_view message)>;

inline void log_nothing(Severity /*severity*/, std::string_view /*message*/) {}

}  // namespace infer
