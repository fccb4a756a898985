#include "tools/files/npz.hpp"

#include <zip.h>

#include <array>
#include <memory>
#include <tuple>
#include <utility>

#include "engine/files/words.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

constexpr std::string_view kExtension = ".npy";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

using ZipSource = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

/// The archive takes over the source.
Archive open_archive(ZipSource source, int flags, std::string_view name) {
  if (!source) throw std::bad_alloc();
  zip_error_t error;
  zip_error_init(&error);
  Archive archive(zip_open_from_source(source.get(), flags, &error), zip_discard);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (!archive) throw UsageError("cannot open {} as an .npz: {}", name, reason);
  std::ignore = source.release();
  return archive;
}

std::string read_member(zip_t* archive, int64_t index, std::string_view source) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, index, 0), zip_fclose);
  if (!file) throw UsageError("cannot read {}: {}", source, zip_strerror(archive));
  std::string contents;
  std::array<char, 1 << 16> block{};
  while (const int64_t count = zip_fread(file.get(), block.data(), block.size())) {
    if (count < 0) throw UsageError("cannot read {}: {}", source, zip_file_strerror(file.get()));
    contents.append(block.data(), count);
  }
  return contents;
}

}  // namespace

std::vector<ArchiveMember> decode_npz(std::string_view bytes, std::string_view source) {
  const Archive archive = open_archive(
      {zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free}, ZIP_RDONLY, source);
  std::vector<ArchiveMember> members;
  for (int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* entry = zip_get_name(archive.get(), index, 0);
    const std::string name = entry == nullptr ? "" : entry;
    if (!name.ends_with(kExtension)) continue;
    members.push_back({name.substr(0, name.size() - kExtension.size()), read_member(archive.get(), index, source)});
  }
  if (members.empty()) throw UsageError("{} holds no arrays", source);
  return members;
}

NpzFile::NpzFile(const std::filesystem::path& path) : path_(path), file_(path), spool_(path.string() + ".members") {}

void NpzFile::add(const std::string& name, std::string_view npy) {
  spool_.append(npy);
  members_.push_back({unique_name(name, names_), std::ssize(npy)});
}

void NpzFile::commit() {
  Archive archive =
      open_archive({zip_source_file_create(file_.flushed_draft().c_str(), 0, -1, nullptr), zip_source_free},
                   ZIP_CREATE | ZIP_TRUNCATE, path_.string());
  const auto failure = [&] { return WriteError("cannot write {}: {}", path_.string(), zip_strerror(archive.get())); };
  const std::filesystem::path spool = spool_.flushed_draft();
  for (int64_t start = 0; const auto& [name, size] : members_) {
    ZipSource source(zip_source_file(archive.get(), spool.c_str(), std::exchange(start, start + size), size),
                     zip_source_free);
    const int64_t index = zip_file_add(archive.get(), (name + std::string(kExtension)).c_str(), source.get(), 0);
    if (index < 0) throw failure();
    std::ignore = source.release();  // The archive owns it now.
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
  }
  // Closing frees the archive, unless it fails.
  if (zip_close(archive.get()) != 0) throw failure();
  std::ignore = archive.release();
  // libzip leaves no file for an archive without members.
  if (!members_.empty()) file_.commit();
}

}  // namespace infer
