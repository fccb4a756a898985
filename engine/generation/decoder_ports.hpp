#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/generation/folder.hpp"
#include "engine/ports.hpp"

namespace infer {

/// An input that takes what an output gave in the step before.
struct CachePort {
  PortDeclaration input;
  std::string output;
  bool is_of_encoder;  ///< It comes from the encoder's result, and so only the first step computes it.
};

/// What a decoder's inputs are for, by the names that the exporters give them.
struct DecoderPorts {
  static constexpr const char* kLogits = "logits";

  PortDeclaration ids;
  std::optional<PortDeclaration> mask;
  std::optional<PortDeclaration> positions;
  std::optional<PortDeclaration> cache_positions;  ///< The same, without a batch axis.
  std::optional<PortDeclaration> has_cache;        ///< Picks a merged decoder's branch.
  std::optional<PortDeclaration> logits_to_keep;
  std::optional<PortDeclaration> encoder_mask;
  std::optional<PortDeclaration> encoder_states;
  std::vector<CachePort> caches;

  /// Throws a ModelError for an input that a token loop cannot give.
  explicit DecoderPorts(const Model& model);

  /// Whether a position is a time, a row and a column, as in models that also read images. In text the three are equal.
  bool has_image_positions() const { return positions && positions->shape && positions->shape->size() == 3; }
};

/// With `rows` along its open axis, and the head's size from the configuration where that is open too.
Shape cache_shape(const CachePort& cache, int64_t batch, int64_t rows, const LanguageFolder& folder);

/// Whole numbers in an input's type.
Tensor integers_for(const PortDeclaration& input, Shape shape, const std::vector<int64_t>& values);

/// The last position's, in f32.
Value last_logits(Value logits);

}  // namespace infer
