#pragma once

#include <optional>
#include <vector>

#include "gpu_backend/configuration.hpp"
#include "gpu_backend/tiles/machine/boxed_tensor.hpp"
#include "graph/analysis/masking.hpp"

namespace infer {

/// An attention as boxes. A place has a feature (or a key), a token, an image, no y, and a head. The images are the
/// first of the axes before the tokens, where the copy engine can follow that, and the heads are all the others.
struct AttentionPlan {
  Attention attention;
  Extents leading;  ///< The axes before the tokens.
  bool has_images;
  Extent images;
  Extent heads;
  BoxedTensor queries;
  BoxedTensor keys;
  BoxedTensor values;
  BoxedTensor results;
  Masking masking;  ///< By the places of the scores.
  /// Side by side along the features. The blocks are sized for them, so they are fixed even for open features.
  int64_t key_boxes;
  int64_t value_boxes;
  int64_t key_block;
  /// Where the keys' number is open, smaller blocks for the runs that would leave much of the last one empty.
  std::vector<int64_t> smaller_blocks;
  /// Two where there are few queries, one for each half of the workers.
  int64_t tile_images;
  int64_t most_paired_keys = 0;  ///< Smaller blocks up to this have two all the same.
  std::vector<Access> accesses;  ///< Of the logits, by place, but with pairs of keys.
  bool has_one_half = false;     ///< Only so many of the workers can take rows.
  int64_t groups = 0;            ///< That run its tiles.

  int64_t images_with(int64_t block) const { return block <= most_paired_keys ? 2 : tile_images; }
  /// The position in the scores or the results.
  Coordinates position(const Coordinates& place) const;
};

/// Nothing, unless the region is an attention whose tensors the copy engine can follow.
std::optional<AttentionPlan> plan_attention(const Problem& problem);

}  // namespace infer
