#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "engine/files/file.hpp"

// NumPy's .npz: a zip archive of .npy files. Failures are UsageErrors.

namespace infer {

struct ArchiveMember {
  std::string name;  ///< Without the ".npy".
  std::string npy;
};

std::vector<ArchiveMember> decode_npz(std::string_view bytes, std::string_view source);

/// An archive that appears whole on `commit`. Until then its members wait on the disk, so they need not fit in memory.
class NpzFile {
 public:
  explicit NpzFile(const std::filesystem::path& path);

  /// A name that is taken gets a number.
  void add(const std::string& name, std::string_view npy);
  void commit();

 private:
  struct Member {
    std::string name;
    int64_t size;
  };

  std::filesystem::path path_;
  OutputFile file_;
  OutputFile spool_;  ///< Never committed.
  std::vector<Member> members_;
  std::set<std::string> names_;
};

}  // namespace infer
