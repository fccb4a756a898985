#include "tools/files/sources.hpp"

#include <sys/stat.h>

#include <optional>

#include "engine/files/file.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

/// Pipes and terminals have none, as writing replaces nothing in them.
std::optional<std::pair<uint64_t, uint64_t>> identity_of(const std::filesystem::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

}  // namespace

void Sources::add(const std::filesystem::path& path) {
  std::vector<std::filesystem::path> paths = is_folder(path) ? files_under(path) : std::vector<std::filesystem::path>{};
  paths.push_back(path);
  for (const std::filesystem::path& each : paths) {
    if (const auto identity = identity_of(each)) files_.insert(*identity);
  }
}

void Sources::protect_from(const std::filesystem::path& destination) const {
  if (const auto identity = identity_of(destination); identity && files_.contains(*identity)) {
    throw UsageError("{} is read by this command, so it is not written to; choose another path", destination.string());
  }
}

}  // namespace infer
