#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace infer {

struct Recording {
  int64_t rate;  ///< In hertz.
  int64_t channels;
  std::vector<float> samples;  ///< From -1 to 1, with the channels of each moment side by side.
};

/// The contents of a file of sound, such as WAV or FLAC. Throws a UsageError that names `source`.
Recording decode_recording(std::string_view bytes, std::string_view source);

}  // namespace infer
