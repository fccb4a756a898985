#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "gpu_backend/executable.hpp"

namespace infer {

/// Rows of a cache, which go from one tensor of [batch, heads, rows, features] to another, for one item of the batch.
struct RowCopy {
  const DeviceTensor* from;
  const DeviceTensor* to;
  int64_t item;
  int64_t count;      ///< They are the first of `from`.
  int64_t first_row;  ///< In `to`.
};

struct Sampling {
  double temperature = 0;  ///< At 0, the likeliest token is taken.
  int64_t top_k = 0;       ///< Keeps that many of the likeliest, and any that tie with them. 0 keeps all.
  double top_p = 1;        ///< Of those, keeps the fewest that make up this share of the probability.
  uint64_t seed = 0;

  bool operator==(const Sampling&) const = default;
};

/// A decoder's step for one token of each item, which can feed itself. Its last output is the logits.
struct DecoderStep {
  Executable executable;
  std::vector<AnyTensor> inputs;
  // The places among those of the columns of i32 or i64 that change with each step, as far as it reads them.
  std::optional<size_t> tokens;
  std::optional<size_t> lengths;
  std::optional<size_t> positions;
  /// Those of the first step. Each later one's rows follow.
  std::function<std::vector<RowCopy>(std::span<const DeviceTensor> outputs)> copies_of;
};

/// What the device does between two steps of a language model. It serves one thread at a time.
class TokenKernels {
 public:
  explicit TokenKernels(const Device& device);
  ~TokenKernels();

  /// All in one launch, where the tensors share their buffers. Their elements take two bytes or more.
  void copy(std::span<const RowCopy> copies);

  /// A token for each row of `logits`, which are f32, or -1 where a row holds a NaN or no finite greatest value.
  /// The draw for a row depends on the seed, `step` and `first_item` plus its place, and not on the device.
  /// It makes the `copies` too, which saves a wait for the device.
  std::vector<int64_t> choose(const DeviceTensor& logits, const Sampling& sampling, int64_t step, int64_t first_item,
                              std::span<const RowCopy> copies);

  /// Runs `count` steps with one wait for the device, and gives each one's tokens, as `choose` would from `step` on.
  /// Gives none if any step fails, and no rows are then copied from that one on.
  std::vector<std::vector<int64_t>> run_ahead(const DecoderStep& decoder, const Sampling& sampling, int64_t step,
                                              int64_t count);

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace infer
