#include "tools/reports/terminal.hpp"

#include <cerrno>
#include <cstdio>
#include <mutex>
#include <set>
#include <string>
#include <system_error>

#include "graph/error.hpp"

namespace infer {

void print_result(std::string_view text) {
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
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void print_note(std::string_view message) {
  static std::mutex mutex;
  static std::set<std::string> said;
  const std::scoped_lock lock(mutex);
  if (said.emplace(message).second) print_status("note", message);
}

}  // namespace infer
