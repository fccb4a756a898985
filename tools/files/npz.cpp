#include "tools/files/npz.hpp"

#include <zip.h>

#include <array>
#include <memory>
#include <tuple>

#include "graph/error.hpp"

namespace infer {
namespace {

constexpr std::string_view kExtension = ".npy";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive open_archive(const std::filesystem::path& path, int flags) {
  int code = 0;
  Archive archive(zip_open(path.c_str(), flags, &code), zip_discard);
  if (archive) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  throw UsageError("cannot open {} as an .npz: {}", path.string(), reason);
}

std::string read_member(zip_t* archive, int64_t index, const std::filesystem::path& path) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, index, 0), zip_fclose);
  if (!file) throw UsageError("cannot read {}: {}", path.string(), zip_strerror(archive));
  std::string contents;
  std::array<char, 1 << 16> block{};
  while (const int64_t count = zip_fread(file.get(), block.data(), block.size())) {
    if (count < 0) throw UsageError("cannot read {}: {}", path.string(), zip_file_strerror(file.get()));
    contents.append(block.data(), count);
  }
  return contents;
}

}  // namespace

std::vector<ArchiveMember> read_npz(const std::filesystem::path& path) {
  const Archive archive = open_archive(path, ZIP_RDONLY);
  std::vector<ArchiveMember> members;
  for (int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* entry = zip_get_name(archive.get(), index, 0);
    const std::string name = entry == nullptr ? "" : entry;
    if (!name.ends_with(kExtension)) continue;
    members.push_back({name.substr(0, name.size() - kExtension.size()), read_member(archive.get(), index, path)});
  }
  if (members.empty()) throw UsageError("{} holds no arrays", path.string());
  return members;
}

void write_npz(const std::filesystem::path& path, const std::vector<ArchiveMember>& members) {
  Archive archive = open_archive(path, ZIP_CREATE | ZIP_TRUNCATE);
  const auto failure = [&] { return UsageError("cannot write {}: {}", path.string(), zip_strerror(archive.get())); };
  for (const auto& [name, npy] : members) {
    std::unique_ptr<zip_source_t, decltype(&zip_source_free)> source(
        zip_source_buffer(archive.get(), npy.data(), npy.size(), 0), zip_source_free);
    const int64_t index = zip_file_add(archive.get(), (name + std::string(kExtension)).c_str(), source.get(), 0);
    if (index < 0) throw failure();
    std::ignore = source.release();  // The archive owns it now.
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
  }
  // libzip writes under another name and renames. Closing frees the archive, unless it fails.
  if (zip_close(archive.get()) != 0) throw failure();
  std::ignore = archive.release();
}

}  // namespace infer
