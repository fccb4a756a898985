#include "tools/inputs/sound.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "engine/files/words.hpp"
#include "graph/error.hpp"
#include "tools/audio/recording.hpp"
#include "tools/inputs/declarations.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

/// How a recording lies in an input. Any other axis has the extent 1.
struct SoundAxes {
  size_t time;
  std::optional<size_t> channel;  ///< Nothing where the input takes one channel.
};

/// Time comes last, unless that axis is fixed at one or two channels. The first axis is the batch, unless it is fixed.
SoundAxes sound_axes(const std::vector<Dimension>& shape, int64_t channels) {
  const size_t last = shape.size() - 1;
  if (last == 0) return {last};
  const size_t time = shape[last].extent.value_or(3) <= 2 ? last - 1 : last;
  const size_t other = time == last ? last - 1 : last;
  const bool takes_all = shape[other].extent.value_or(other == 0 ? 1 : channels) == channels;
  return {time, takes_all ? std::optional(other) : std::nullopt};
}

}  // namespace

Tensor fit_recording(const InputFile& file, const PortDeclaration& input, std::optional<int64_t> rate) {
  const Recording sound = decode_recording(file.bytes, file.name);
  if (rate && sound.rate != rate) {
    throw UsageError("{} has a sample rate of {} Hz, but {} Hz is asked for; resample it first", file.name, sound.rate,
                     *rate);
  }
  if (!rate)
    print_note(fmt::format("taking sound at {} Hz as it is; --rate checks that it is the model's rate", sound.rate));
  const std::vector<Dimension> dimensions = input.shape.value_or(std::vector<Dimension>(2));
  if (dimensions.empty() || !(is_float(input.type) || input.type == DataType::I16)) {
    throw UsageError("sound cannot fill input {}: that takes an axis for time, and floats or i16", describe(input));
  }

  const auto [time, channel] = sound_axes(dimensions, sound.channels);
  const int64_t frames = std::ssize(sound.samples) / sound.channels;
  Shape shape(dimensions.size(), 1);
  shape[time] = frames;
  if (channel) shape[*channel] = sound.channels;
  if (fitted_shape(input, shape) != shape) {
    throw UsageError("{} holds {} in {}, which does not fit input {}; --chunk N cuts it into pieces", file.name,
                     counted(frames, "sample"), counted(sound.channels, "channel"), describe(input));
  }
  if (!channel && sound.channels > 1) print_note("mixing the sound's channels into one");

  const auto level = [&](int64_t offset) -> double {
    if (channel) return sound.samples[*channel > time ? offset : offset % frames * sound.channels + offset / frames];
    const std::span moment = std::span(sound.samples).subspan(offset * sound.channels, sound.channels);
    return std::accumulate(moment.begin(), moment.end(), 0.0) / static_cast<double>(sound.channels);
  };
  return Tensor::generate(input.type, shape, [&](int64_t offset) {
    return is_float(input.type) ? level(offset) : std::clamp(std::round(level(offset) * 32768), -32768.0, 32767.0);
  });
}

}  // namespace infer
