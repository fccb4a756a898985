#pragma once

#include <filesystem>
#include <string>
#include <vector>

// NumPy's .npz: a zip archive of .npy files. Failures are UsageErrors.

namespace infer {

struct ArchiveMember {
  std::string name;  ///< Without the ".npy".
  std::string npy;
};

std::vector<ArchiveMember> read_npz(const std::filesystem::path& path);

/// Whole or not at all.
void write_npz(const std::filesystem::path& path, const std::vector<ArchiveMember>& members);

}  // namespace infer
