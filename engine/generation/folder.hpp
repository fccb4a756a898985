#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace infer {

using Tokens = std::vector<int64_t>;

/// A language model as optimum or onnxruntime-genai's builder exports it: its graphs, and what its configuration says.
struct LanguageFolder {
  std::filesystem::path decoder;
  /// For the first step, where `decoder` cannot do without a cache.
  std::optional<std::filesystem::path> first_decoder;
  std::optional<std::filesystem::path> encoder;

  int64_t context_length;
  /// A text of more tokens than this is encoded in another way from its first token on, as with LongRoPE. So a cache
  /// serves only texts on one side of it. The graph tells it, and not the configuration.
  std::optional<int64_t> short_context;
  /// How far back some layers attend, if that is less than the context.
  std::optional<int64_t> window;
  std::optional<int64_t> vocabulary;
  std::optional<int64_t> head_size;
  /// What a decoder starts from after an encoder.
  std::optional<int64_t> start_token;
  Tokens stop_tokens;

  /// The most tokens in a text that is encoded in the same way as one of this many.
  int64_t context_for(int64_t tokens) const {
    return short_context && tokens <= *short_context ? *short_context : context_length;
  }
};

/// `path` is the folder, or one decoder's file in it or in its onnx/. Failures are UsageErrors.
LanguageFolder read_language_folder(const std::filesystem::path& path);

}  // namespace infer
