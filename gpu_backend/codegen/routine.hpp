#pragma once

#include <optional>
#include <vector>

#include "gpu_backend/codegen/emitter.hpp"
#include "gpu_backend/codegen/snippet.hpp"

namespace infer {

/// A region as a function over independent items, each the work of `lanes` work-items:
///
///     void OWN(item)(INDEX item, uint lane, __local float* scratch, PARAMETERS)
///
/// A kernel of its own can call it, and so can a tile of a shared launch.
struct Routine {
  Snippet snippet;
  Extent items = 0;
  int lanes = 1;
  std::vector<Access> accesses;  ///< Variable 0 is the item, and any later items follow it.
  /// It takes its numbers as arguments, and so serves other layers too.
  bool shares_code = false;
  int64_t items_at_once = 1;  ///< That an item does, itself included.
  int64_t rows = 1;           ///< That an item of a `row_routine` has side by side.
};

/// An item may do later ones too, so that their loads overlap. Those past the end do the last again.
struct LaterItems {
  int64_t most = 1;  ///< At once, with the item itself.
  int64_t distance = 0;
  int64_t busy_items = 1;  ///< That the device runs side by side. No more are done at once than leave one round.
  int64_t registers = 0;   ///< For all the loads and stores of the items that are done at once.
};

/// An item is a few neighbouring elements of the root, computed by one work-item. This suits any region.
Routine elementwise_routine(const Graph& graph, const Region& region,
                            FunctionAccuracy accuracy = FunctionAccuracy::Full, LaterItems later = {});

/// The distance in the root's storage between elements that lie side by side in the inputs. Nothing, if they do so in
/// the root too, or the region does more than maps and moves.
std::optional<Extent> stride_of_reading(const Graph& graph, const Region& region);
/// An item is a few runs of the root, `stride` apart. Neighbouring items make a patch, whole runs of which are read and
/// written.
Routine transposing_routine(const Graph& graph, const Region& region, Extent stride);

/// An item is `pixels` neighbours along the last axis of an image by `channels` of them, which divide those extents
/// unless they are open.
/// Where the pixels' windows overlap, they share their loads.
Routine strip_routine(const Graph& graph, const Region& region, int64_t pixels, int64_t channels);

/// The most elements of a row that one lane keeps in registers, so that a norm reads its input once.
inline constexpr int64_t kMostHeldElements = 64;

/// How the lanes of one item add up their totals.
enum class Exchange {
  LocalMemory,  ///< They are a whole work-group, and `scratch` has a float for each.
  Shuffles,     ///< They lie within an NVIDIA warp.
};

/// Whether the region is reductions and maps. Fusion has seen to it that they run over the same rows.
bool reduces_rows(const Graph& graph, const Region& region);
/// Whether they are all computed in float, which is what lanes can exchange.
bool reduces_floats(const Graph& graph, const Region& region);
/// Whether such a region is better off with `elementwise_routine`, as pooling is: short rows, each read once.
bool suits_elementwise(const Graph& graph, const Region& region);
/// The number of elements in one of those rows.
Extent row_length(const Graph& graph, const Region& region);
/// Whether the root has whole rows, as a norm does, and not their totals.
bool stores_rows(const Graph& graph, const Region& region);

/// How an item's lanes share out their work.
struct RowSharing {
  int lanes;
  Exchange exchange;
  int64_t rows = 1;  ///< Of an item, if it `stores_rows`. They share the loads of a norm's gains.
  int64_t held_elements = kMostHeldElements;
};

/// An item is a row, or a few side by side. Each reduction runs once for it, however often its result is read.
Routine row_routine(const Graph& graph, const Region& region, const RowSharing& sharing);

}  // namespace infer
