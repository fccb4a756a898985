#include "engine/files/file.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>
#include <utility>

#include "engine/files/words.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

namespace fs = std::filesystem;

std::string last_failure() { return std::generic_category().message(errno); }

/// `parents` are the folders on the way here, to which a link may lead back.
void collect_files(const fs::path& folder, std::vector<fs::path> parents, std::vector<fs::path>& files) {
  const fs::path real = fs::canonical(folder);
  if (std::ranges::count(parents, real) > 0) return;
  parents.push_back(real);
  for (const fs::path& path : fs::directory_iterator(folder)) {
    if (path.filename().string().starts_with('.')) continue;
    std::error_code ignored;
    if (is_folder(path)) {
      collect_files(path, parents, files);
    } else if (!fs::is_other(path, ignored)) {
      files.push_back(path);
    }
  }
}

}  // namespace

std::string read_file(const fs::path& path) {
  if (is_folder(path)) throw UsageError("{} is a folder, but a file is needed here", path.string());
  const std::ifstream stream(path, std::ios::binary);
  if (!stream) throw UsageError("cannot read {}: {}", path.string(), last_failure());
  std::ostringstream contents;
  contents << stream.rdbuf();
  return std::move(contents).str();
}

std::vector<std::string> lines_of(std::string_view text, std::string_view source) {
  if (text.find('\0') != std::string_view::npos) throw UsageError("{} is not UTF-8 text; save it so", source);
  text = without_byte_order_mark(text);
  const char separator = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  std::vector<std::string> lines;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    if (lines.emplace_back(text.substr(0, end)).ends_with('\r')) lines.back().pop_back();
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

std::vector<std::string> read_lines(const fs::path& path) {
  std::vector<std::string> lines = lines_of(read_file(path), path.string());
  for (std::string& line : lines) line = std::string(trimmed(line));
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

std::vector<fs::path> files_under(const fs::path& folder) {
  std::vector<fs::path> files;
  try {
    collect_files(folder, {}, files);
  } catch (const fs::filesystem_error& error) {
    throw UsageError("cannot list {}: {}", error.path1().string(), error.code().message());
  }
  std::ranges::sort(files);
  return files;
}

std::string extension_of(const fs::path& path) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return extension;
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

void create_folder(const fs::path& path) {
  std::error_code failure;
  fs::create_directories(path, failure);
  if (failure) throw UsageError("cannot create the folder {}: {}", path.string(), failure.message());
}

std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace infer
