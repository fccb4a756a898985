#include "graph/output_file.hpp"

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

namespace infer {

namespace fs = std::filesystem;

OutputFile::OutputFile(fs::path path) : path_(std::move(path)) {
  std::error_code ignored;
  // Renaming onto a link would replace the link, not the file that it names.
  if (fs::is_symlink(path_, ignored) && fs::is_regular_file(path_, ignored)) path_ = fs::canonical(path_);
  if (!fs::exists(path_, ignored) || fs::is_regular_file(path_, ignored)) {
    draft_ = path_.parent_path() / fmt::format(".{:.200}.{}", path_.filename().string(), std::random_device()());
  }
  stream_.open(draft_.empty() ? path_ : draft_, std::ios::binary);
  check();
}

OutputFile::~OutputFile() {
  std::error_code ignored;
  if (!draft_.empty()) fs::remove(draft_, ignored);
}

void OutputFile::append(std::string_view bytes) {
  stream_ << bytes;
  check();
}

void OutputFile::overwrite_start(std::string_view bytes) {
  stream_.seekp(0);
  append(bytes);
}

void OutputFile::commit() {
  stream_.close();
  check();
  if (draft_.empty()) return;
  std::error_code failure;
  fs::rename(draft_, path_, failure);
  if (failure) throw WriteError("cannot write {}: {}", path_.string(), failure.message());
  draft_.clear();
}

const fs::path& OutputFile::flushed_draft() {
  stream_.flush();
  check();
  return draft_;
}

void OutputFile::check() const {
  if (!stream_) throw WriteError("cannot write {}: {}", path_.string(), std::generic_category().message(errno));
}

void write_file(const fs::path& path, std::string_view bytes) {
  OutputFile file(path);
  file.append(bytes);
  file.commit();
}

}  // namespace infer
