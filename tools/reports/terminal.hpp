#pragma once

#include <string_view>

// Results go to stdout and all else to stderr. Any thread may call these.

namespace infer {

/// Flushes, so that a pipe's reader sees each result as it comes. Throws a UsageError if stdout cannot take it.
void print_result(std::string_view text);

/// A line such as "device: ...".
void print_status(std::string_view topic, std::string_view message);
/// Says each message once, however many samples give rise to it.
void print_note(std::string_view message);
inline void print_error(std::string_view message) { print_status("error", message); }

}  // namespace infer
