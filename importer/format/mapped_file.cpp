#include "importer/format/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "graph/error.hpp"

namespace infer {
namespace {

int64_t modified_ns(const struct stat& status) {
  return status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) : path_(std::filesystem::absolute(path)) {
  struct stat status{};
  void* start = MAP_FAILED;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file >= 0 && fstat(file, &status) == 0) {
    start = status.st_size == 0 ? nullptr : mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  }
  const std::error_code error(errno, std::generic_category());
  if (file >= 0) close(file);
  if (start == MAP_FAILED) throw ModelError("cannot read {}: {}", path.string(), error.message());
  const auto size = static_cast<size_t>(status.st_size);
  contents_ = {{static_cast<const std::byte*>(start), size}, {start, [size](void* mapped) { munmap(mapped, size); }}};
  inode_ = status.st_ino;
  modified_ns_ = modified_ns(status);
}

void MappedFile::require_unchanged() const {
  struct stat status{};
  if (stat(path_.c_str(), &status) != 0 || status.st_ino != inode_) return;
  if (modified_ns(status) != modified_ns_ || status.st_size != std::ssize(contents_.bytes)) {
    throw ModelError("{} has been written to since the model was opened. Open the model again", path_.string());
  }
}

}  // namespace infer
