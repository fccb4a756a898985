#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <string_view>

namespace infer {

/// Bytes as the seekable file that C libraries' callbacks ask for.
struct MemoryFile {
  std::string_view bytes;
  int64_t position = 0;

  static MemoryFile& of(void* handle) { return *static_cast<MemoryFile*>(handle); }

  int64_t read(void* to, int64_t count) {
    if (position >= std::ssize(bytes)) return 0;
    count = static_cast<int64_t>(bytes.copy(static_cast<char*>(to), count, position));
    position += count;
    return count;
  }

  int64_t seek(int64_t offset, int whence) {
    const int64_t origin = whence == SEEK_SET ? 0 : (whence == SEEK_CUR ? position : std::ssize(bytes));
    return position = origin + std::clamp(offset, -origin, INT64_MAX - origin);
  }
};

}  // namespace infer
