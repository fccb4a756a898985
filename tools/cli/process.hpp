#pragma once

#include <filesystem>

namespace infer {

/// Makes up for the surroundings that the command was started in: closed standard streams, a limit on its address
/// space, and a home folder that cannot be written to. There is one, for as long as `main` runs.
class Process {
 public:
  Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Points out a limit on memory, if there is one, since a driver that meets it seems missing or broken.
  void explain_device_failure() const;

 private:
  bool has_memory_limit_;
  std::filesystem::path driver_cache_;  ///< Empty unless it is a temporary one.
};

}  // namespace infer
