// A file is named by its key's hash, and holds its binary's hash and then the binary: drivers crash on damaged ones.

#include "gpu_backend/runtime/program_cache.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <fstream>
#include <iterator>
#include <random>

namespace infer {
namespace {

std::string hash_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace

std::optional<std::string> ProgramCache::find(std::string_view key) const {
  if (!folder_) return std::nullopt;
  std::ifstream file(*folder_ / "programs" / hash_of(key), std::ios::binary);
  std::string hash;
  if (!std::getline(file, hash)) return std::nullopt;
  std::string binary(std::istreambuf_iterator<char>(file), {});
  return hash == hash_of(binary) ? std::optional(std::move(binary)) : std::nullopt;
}

void ProgramCache::store(std::string_view key, std::string_view binary) const {
  if (!folder_) return;
  const std::filesystem::path path = *folder_ / "programs" / hash_of(key);
  const std::filesystem::path draft = fmt::format("{}.{}", path.string(), std::random_device()());
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  std::ofstream file(draft, std::ios::binary);
  file << hash_of(binary) << '\n' << binary;
  file.close();
  if (file) std::filesystem::rename(draft, path, ignored);
  std::filesystem::remove(draft, ignored);
}

}  // namespace infer
