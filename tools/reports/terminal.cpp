#include "tools/reports/terminal.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <mutex>
#include <set>
#include <string>
#include <system_error>

#include "graph/error.hpp"

namespace infer {
namespace {

/// Replaces the progress bar, or erases it.
void show_bar(const std::string& bar) {
  static std::atomic<bool> is_shown = false;
  if (is_shown.exchange(!bar.empty()) || !bar.empty()) std::fputs(("\r\x1b[K" + bar).c_str(), stderr);
}

}  // namespace

void print_result(std::string_view text) {
  show_bar("");
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw UsageError("cannot write to stdout: {}", std::generic_category().message(errno));
  }
}

void print_status(std::string_view topic, std::string_view message) {
  std::string text = std::string(topic) + ": ";
  for (const char letter : message) {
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

ProgressBar::~ProgressBar() { show_bar(""); }

void ProgressBar::advance() {
  constexpr int64_t kWidth = 30;
  ++done_;
  if (total_ < 2 || isatty(STDERR_FILENO) == 0) return;
  show_bar(fmt::format("[{:{}}] {}/{}", std::string(kWidth * done_ / total_, '#'), kWidth, done_, total_));
}

}  // namespace infer
