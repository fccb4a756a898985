#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "engine/generation/decoding.hpp"

namespace infer {

/// The token loop of a language model. It serves one thread at a time.
class Generator {
 public:
  /// See `read_language_folder`.
  Generator(const std::filesystem::path& folder, const Settings& settings);

  const LanguageFolder& folder() const { return folder_; }
  const Engine& engine() const { return decoding_->engine(); }
  /// The device memory of the last step: its weights, and all of it.
  int64_t weight_bytes() const;
  int64_t device_bytes() const;

  /// Throws a UsageError for a number outside its range.
  void set_sampling(const Sampling& sampling);
  /// In place of the folder's.
  void set_stop_tokens(Tokens tokens) { stop_tokens_ = std::move(tokens); }

  /// Reads a batch of prompts, but not what the cache still holds of them from the last. Without `most_tokens`, only a
  /// stop token or the context's end ends an item.
  void start(const std::vector<Tokens>& prompts, std::optional<int64_t> most_tokens);
  /// A token for each prompt, and kNoToken for those that have ended. Nothing once all have, or after a failure.
  std::optional<Tokens> next();

 private:
  void check(const Tokens& prompt) const;
  bool outgrows_short_context(const Tokens& fed) const;

  LanguageFolder folder_;
  std::unique_ptr<Decoding> decoding_;
  Sampling sampling_;
  Tokens stop_tokens_;

  std::vector<Tokens> texts_;   ///< Each item's prompt, and the tokens that have continued it.
  Tokens pending_;              ///< What the next step feeds each item.
  std::vector<int64_t> steps_;  ///< The most that each may take.
  int64_t expected_steps_ = 0;
  int64_t step_ = 0;
};

}  // namespace infer
