#include "importer/format/external_data.hpp"

#include <algorithm>
#include <system_error>

#include "graph/error.hpp"

namespace infer {
namespace {

namespace fs = std::filesystem;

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
  if (!files_.contains(location)) files_.emplace(location, MappedFile(resolve(location)));
  const auto& [bytes, owner] = files_.at(location).contents();
  if (offset < 0 || offset > std::ssize(bytes) - length) {
    throw ModelError("it needs {} bytes from offset {} of {}, which holds {}. Was the download cut short?", length,
                     offset, location, bytes.size());
  }
  return {bytes.subspan(offset, length), owner};
}

std::vector<MappedFile> ExternalData::files() const {
  std::vector<MappedFile> files;
  for (const auto& [location, file] : files_) files.push_back(file);
  return files;
}

}  // namespace infer
