#pragma once

#include <cstdint>
#include <string_view>

// Results go to stdout and all else to stderr. Any thread may call these.

namespace infer {

/// Flushes, so that a pipe's reader sees each result as it comes. Throws a UsageError if stdout cannot take it.
void print_result(std::string_view text);

/// A line such as "device: ...".
void print_status(std::string_view topic, std::string_view message);
/// Says each message once, however many samples give rise to it.
void print_note(std::string_view message);
inline void print_warning(std::string_view message) { print_status("warning", message); }
inline void print_error(std::string_view message) { print_status("error", message); }

/// Once work has gone on for a second, shows this on the last line of stderr with the time so far, if that is a
/// terminal. An empty message ends it.
void print_progress(std::string_view message);

/// A bar on the last line of stderr, if that is a terminal. Whatever else is printed takes its place until it advances.
class ProgressBar {
 public:
  explicit ProgressBar(int64_t total) : total_(total) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void advance();

 private:
  int64_t total_;
  int64_t done_ = 0;
};

}  // namespace infer
