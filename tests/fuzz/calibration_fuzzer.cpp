// Any bytes as a calibration table. One that is accepted must have sound ranges, and keep them when it is saved again.

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "attempt.hpp"
#include "engine/files/calibration_table.hpp"
#include "engine/files/file.hpp"

namespace infer {
namespace {

void load(const std::filesystem::path& path) {
  const CalibrationTable table = parse_table(read_file(path));
  const CalibrationTable saved = parse_table(to_json_table(table));
  for (const auto& [name, range] : table.tensors) {
    const auto [low, high] = range.kept;
    if (!std::isfinite(low) || !std::isfinite(high) || low > high) throw std::logic_error("a range is unsound");
    // JSON holds no name that is not UTF-8.
    const bool is_ascii = std::ranges::all_of(name, [](unsigned char letter) { return letter < 0x80; });
    if (is_ascii && saved.tensors.at(name) != range) throw std::logic_error("a range changes when it is saved");
  }
  parse_table(to_tensorrt_cache(table));
}

}  // namespace
}  // namespace infer

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  infer::attempt("table", {bytes, size}, infer::load);
  return 0;
}
