#include "tools/audio/recording.hpp"

#include <sndfile.h>

#include <array>
#include <memory>

#include "engine/files/memory_file.hpp"
#include "graph/error.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

/// libsndfile reads what there is of a WAV file, and only its log says that the header promised more.
bool is_shorter_than_declared(SNDFILE* sound) {
  std::array<char, 4096> log{};
  sf_command(sound, SFC_GET_LOG_INFO, log.data(), log.size());
  const std::string_view text = log.data();
  const size_t line = text.find("\ndata : ");
  return line != text.npos && text.find("(should be", line) < text.find('\n', line + 1);
}

}  // namespace

Recording decode_recording(std::string_view bytes, std::string_view source) {
  constexpr int64_t kFramesAtOnce = 1 << 14;
  MemoryFile file{bytes};
  SF_VIRTUAL_IO callbacks{
      .get_filelen = [](void* own) { return std::ssize(MemoryFile::of(own).bytes); },
      .seek = [](sf_count_t offset, int whence, void* own) { return MemoryFile::of(own).seek(offset, whence); },
      .read = [](void* to, sf_count_t count, void* own) { return MemoryFile::of(own).read(to, count); },
      .tell = [](void* own) { return MemoryFile::of(own).position; }};
  SF_INFO info{};
  const std::unique_ptr<SNDFILE, decltype(&sf_close)> sound(sf_open_virtual(&callbacks, SFM_READ, &info, &file),
                                                            sf_close);
  if (!sound) throw UsageError("cannot read {} as sound: it is damaged, or neither WAV, FLAC, Ogg nor MP3", source);

  Recording recording{info.samplerate, info.channels};
  int64_t frames = 0;
  for (int64_t count = kFramesAtOnce; count == kFramesAtOnce && sf_error(sound.get()) == 0; frames += count) {
    recording.samples.resize((frames + kFramesAtOnce) * info.channels);
    count = sf_readf_float(sound.get(), &recording.samples[frames * info.channels], kFramesAtOnce);
  }
  recording.samples.resize(frames * info.channels);
  // A FLAC file that was written to a pipe does not know its length, and an MP3's is an estimate.
  const bool knows_length = (info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC && info.frames != SF_COUNT_MAX;
  if (sf_error(sound.get()) != 0 || (knows_length && frames < info.frames)) {
    throw UsageError("cannot read {} as sound: it is damaged or cut short", source);
  }
  if (frames == 0) throw UsageError("{} holds no sound", source);
  if (is_shorter_than_declared(sound.get())) {
    print_warning(fmt::format("{} is shorter than its header says: it was cut short, or written to a pipe", source));
  }
  return recording;
}

}  // namespace infer
