#include "tools/terminal/terminal.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <set>
#include <string>
#include <system_error>
#include <thread>

#include "graph/error.hpp"

namespace infer {
namespace {

/// Replaces the progress bar, or erases it.
void show_bar(const std::string& bar) {
  static std::atomic<bool> is_shown = false;
  if (is_shown.exchange(!bar.empty()) || !bar.empty()) std::fputs(("\r\x1b[K" + bar).c_str(), stderr);
}

/// Writes out the control characters, with which a name from a model could steer the terminal. JSON keeps its meaning.
std::string printable(std::string_view text) {
  std::string result;
  for (const unsigned char letter : text) {
    const bool is_high_control = letter >= 0x80 && letter < 0xA0 && result.ends_with('\xC2');
    if (is_high_control) result.pop_back();
    if (is_high_control || letter == 0x7F || (letter < ' ' && letter != '\n' && letter != '\t')) {
      result += fmt::format("\\u{:04x}", letter);
    } else {
      result += static_cast<char>(letter);
    }
  }
  return result;
}

/// The libraries name a setting in backticks, as `keep_float`. Here it is a flag.
std::string with_flags(std::string message) {
  for (std::string name : {"precision", "calibration", "keep_float", "max_nodes", "scale", "mean", "std", "detect",
                           "head", "labels", "outputs"}) {
    const std::string setting = "`" + name + "`";
    std::ranges::replace(name, '_', '-');
    if (name == "outputs") name.pop_back();
    for (size_t at = 0; (at = message.find(setting, at)) != std::string::npos;)
      message.replace(at, setting.size(), "--" + name);
  }
  return message;
}

/// Counts the seconds on a thread of its own, since a driver's build cannot be interrupted.
class ProgressClock {
 public:
  void show(std::string_view message) {
    const std::scoped_lock lock(mutex_);
    thread_ = {};
    show_bar("");
    // Short builds that follow each other are one long wait.
    if (!is_running_ && Clock::now() - last_end_ > kPatience) start_ = Clock::now();
    is_running_ = !message.empty();
    last_end_ = Clock::now();
    if (is_running_) thread_ = std::jthread(tick, std::string(message), start_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds kPatience{1};

  static void tick(const std::stop_token& stop, const std::string& message, Clock::time_point start) {
    std::mutex unshared;
    std::unique_lock lock(unshared);
    for (std::condition_variable_any alarm; !stop.stop_requested();) {
      const auto waited = std::chrono::floor<std::chrono::seconds>(Clock::now() - start);
      if (waited >= kPatience) show_bar(fmt::format("{} ({} s)", message, waited.count()));
      alarm.wait_until(lock, stop, start + waited + std::chrono::seconds(1), [] { return false; });
    }
  }

  std::mutex mutex_;
  bool is_running_ = false;
  Clock::time_point start_;
  Clock::time_point last_end_;
  std::jthread thread_;
};

}  // namespace

void print_result(std::string_view text) {
  const std::string shown = printable(text);
  show_bar("");
  if (std::fwrite(shown.data(), 1, shown.size(), stdout) != shown.size() || std::fflush(stdout) != 0) {
    throw UsageError("cannot write to stdout: {}", std::generic_category().message(errno));
  }
}

void print_status(std::string_view topic, std::string_view message) {
  std::string text = std::string(topic) + ": ";
  for (const char letter : with_flags(printable(message))) {
    text += letter;
    if (letter == '\n') text.append(topic.size() + 2, ' ');
  }
  text += '\n';
  show_bar("");
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void print_note(std::string_view message) {
  static std::mutex mutex;
  static std::set<std::string> said;
  const std::scoped_lock lock(mutex);
  if (said.emplace(message).second) print_status("note", message);
}

void print_progress(std::string_view message) {
  static ProgressClock clock;
  if (isatty(STDERR_FILENO) != 0) clock.show(message);
}

ProgressBar::~ProgressBar() { show_bar(""); }

void ProgressBar::advance() {
  constexpr int64_t kWidth = 30;
  ++done_;
  if (total_ < 2 || isatty(STDERR_FILENO) == 0) return;
  show_bar(fmt::format("[{:{}}] {}/{}", std::string(kWidth * done_ / total_, '#'), kWidth, done_, total_));
}

}  // namespace infer
