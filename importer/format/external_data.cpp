#include "importer/format/external_data.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "graph/error.hpp"

namespace infer {
namespace {

namespace fs = std::filesystem;

SharedBytes map_file(const fs::path& path) {
  const size_t size = fs::file_size(path);
  if (size == 0) return {};
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* start = file < 0 ? MAP_FAILED : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  const std::error_code error(errno, std::generic_category());
  if (file >= 0) close(file);
  if (start == MAP_FAILED) throw ModelError("cannot read {}: {}", path.string(), error.message());
  return {{static_cast<const std::byte*>(start), size}, {start, [size](void* mapped) { munmap(mapped, size); }}};
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

}  // namespace

fs::path ExternalData::resolve(const fs::path& location) const {
  const fs::path folder = fs::canonical(fs::absolute(model_).parent_path());
  const fs::path named = (folder / location).lexically_normal();
  if (lies_in(named, folder)) {
    std::error_code error;
    const fs::path file = fs::canonical(named, error);
    if (error || !fs::is_regular_file(file)) {
      throw ModelError("its data should be in {}, which is missing. Keep that file beside the model", named.string());
    }
    // Download caches link both the model and its data to one folder elsewhere.
    if (lies_in(file, folder) || lies_in(file, fs::canonical(model_).parent_path())) return file;
  }
  throw ModelError("its data is in {}, outside the model's folder", location.string());
}

SharedBytes ExternalData::read(const std::string& location, int64_t offset, int64_t length) {
  if (!files_.contains(location)) files_.emplace(location, map_file(resolve(location)));
  const auto& [bytes, owner] = files_.at(location);
  if (offset < 0 || offset > std::ssize(bytes) - length) {
    throw ModelError("it needs {} bytes from offset {} of {}, which holds {}. Was the download cut short?", length,
                     offset, location, bytes.size());
  }
  return {bytes.subspan(offset, length), owner};
}

}  // namespace infer
