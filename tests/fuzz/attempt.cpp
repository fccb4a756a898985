#include "attempt.hpp"

#include <unistd.h>

#include "engine/files/file.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

struct ScratchFolder {
  ScratchFolder() { create_folder(path); }
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  std::filesystem::path path = std::filesystem::temp_directory_path() / fmt::format("infer-fuzz-{}", getpid());
};

}  // namespace

void attempt(std::string_view name, std::span<const uint8_t> bytes,
             const std::function<void(const std::filesystem::path&)>& read) {
  static const ScratchFolder folder;
  const std::filesystem::path path = folder.path / name;
  std::ofstream(path, std::ios::binary) << text_of(std::as_bytes(bytes));
  try {
    read(path);
  } catch (const UsageError&) {  // NOLINT(bugprone-empty-catch)
  } catch (const ModelError&) {  // NOLINT(bugprone-empty-catch)
  }
  std::filesystem::remove(path);
}

}  // namespace infer
