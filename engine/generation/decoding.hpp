#pragma once

#include <memory>
#include <vector>

#include "engine/generation/folder.hpp"
#include "engine/settings.hpp"
#include "gpu_backend/tokens/token_kernels.hpp"

namespace infer {

/// In place of a token, for an item of the batch that has ended.
constexpr int64_t kNoToken = -1;

/// How a step chooses its tokens.
struct Draw {
  Sampling sampling;
  int64_t step;
  int64_t steps_left;  ///< At most, with this one.
};

/// A way to run a decoder step by step, with its cache on the device.
class Decoding {
 public:
  virtual ~Decoding() = default;

  /// Reads the prompts, and gives each one's token for the first step. There will be about `steps` of them.
  virtual Tokens start(const std::vector<Tokens>& prompts, int64_t steps) = 0;

  /// Feeds each item a token, and gives the next. What it gives for an item with kNoToken means nothing.
  virtual Tokens step(const Tokens& tokens, const Draw& draw) = 0;

  /// Empties the cache.
  virtual void forget() = 0;

  /// The one that runs the steps.
  virtual const Engine& engine() const = 0;
};

/// Whether the cache of this decoder can be a buffer with room to spare.
bool suits_fixed_cache(const Model& decoder, const LanguageFolder& folder);
std::unique_ptr<Decoding> with_fixed_cache(const Model& decoder, const LanguageFolder& folder,
                                           const Settings& settings);

/// Suits any decoder, also after an encoder.
std::unique_ptr<Decoding> with_growing_cache(const Model& decoder, const LanguageFolder& folder,
                                             const Settings& settings);

}  // namespace infer
