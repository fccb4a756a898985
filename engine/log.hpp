#pragma once

#include <functional>
#include <string_view>

namespace infer {

enum class Severity {
  Progress,  ///< What a long build is doing now. The next such message replaces it, and an empty one ends the build.
  Note,
  Warning,
};

/// Takes what the engine has to say, on the thread that called the engine. It must not throw.
using Logger = std::function<void(Severity, std::string_view message)>;

inline void log_nothing(Severity /*severity*/, std::string_view /*message*/) {}

/// The progress of one build, which ends with it.
class Progress {
 public:
  explicit Progress(const Logger& log) : log_(log) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { say(""); }

  void say(std::string_view message) const { log_(Severity::Progress, message); }

 private:
  const Logger& log_;
};

}  // namespace infer
