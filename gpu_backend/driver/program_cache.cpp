// A file is named by its key's hash, and holds a checksum and then the binary: drivers crash on damaged ones.

#include "gpu_backend/driver/program_cache.hpp"

#include <fmt/core.h>

#include <fstream>
#include <map>
#include <sstream>

#include "gpu_backend/driver/hash.hpp"
#include "graph/output_file.hpp"

namespace infer {
namespace {

/// Removes the files that were used longest ago, until the rest take at most `most_bytes`.
void trim(const std::filesystem::path& folder, int64_t most_bytes) {
  std::error_code error;
  std::multimap<std::filesystem::file_time_type, std::filesystem::path, std::greater<>> newest_first;
  for (std::filesystem::directory_iterator file(folder, error); file != end(file); file.increment(error)) {
    newest_first.emplace(file->last_write_time(error), file->path());
  }
  int64_t total = 0;
  for (const auto& [time, path] : newest_first) {
    // Another process may have removed it by now.
    if (const auto size = std::filesystem::file_size(path, error); !error) total += static_cast<int64_t>(size);
    if (total > most_bytes) std::filesystem::remove(path, error);
  }
}

/// With the name in it, a whole file in another's place is damaged too.
std::string checksum(const std::filesystem::path& path, std::string_view binary) {
  return hash_of(path.filename().string() + hash_of(binary));
}

}  // namespace

std::optional<std::string> ProgramCache::find(std::string_view key) const {
  if (!folder_) return std::nullopt;
  const std::filesystem::path path = *folder_ / "programs" / hash_of(key);
  std::error_code ignored;
  std::filesystem::last_write_time(path, std::filesystem::file_time_type::clock::now(), ignored);
  std::ifstream file(path, std::ios::binary);
  std::string hash;
  if (!std::getline(file, hash)) return std::nullopt;
  std::ostringstream rest;
  rest << file.rdbuf();
  std::string binary = std::move(rest).str();
  return hash == checksum(path, binary) ? std::optional(std::move(binary)) : std::nullopt;
}

void ProgramCache::store(std::string_view key, std::string_view binary) const {
  if (!folder_) return;
  const std::filesystem::path path = *folder_ / "programs" / hash_of(key);
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  try {
    write_file(path, fmt::format("{}\n{}", checksum(path, binary), binary));
  } catch (const WriteError&) {
    return;  // Going without the cache only costs time.
  }
  trim(path.parent_path(), most_bytes_);
}

}  // namespace infer
