#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gpu_backend/tiles/machine/tile_layer.hpp"

namespace infer {

struct ProductSizes;
struct Tiling;
class PixelProduct;

/// What sets a generation of GPUs apart: how a work-group loads its operands, and its inner loops. Planning, epilogues,
/// lists and waits are the same on all.
struct Architecture {
  std::string_view name;  ///< What its configurations' names start with.
  int64_t groups_on_multiprocessor;
  int64_t group_size;
  bool can_rehearse = false;  ///< It can run a TileSet's `rehearsal`.

  /// What a tile that runs alone may fill: local memory, and each worker's registers.
  struct Scratch {
    int64_t bytes;
    int64_t registers;
  } scratch;

  struct Program {
    /// What comes before the kinds of tile, and what after the layers' functions.
    std::string (*start)(std::span<const TileLayer* const> layers);
    std::string (*end)();
    /// Asks of the compiled PTX what no build option can. Throws a DeviceError unless every edit finds its place.
    std::string (*edit)(std::string ptx);
    bool prepares_maps;  ///< It has a kernel `prepare_maps`, which must see the layers' records first.
  } program;

  struct Products {
    /// As `PixelProduct::objection`, for what that admits.
    std::string_view (*objection)(const Graph& graph, ValueId product, int capability);
    /// Those that fit, in any order. `shares_weights` is as in Target.
    std::vector<Tiling> (*tilings)(const PixelProduct& product, int64_t groups, bool shares_weights);
    /// The fastest tiling for other sizes that the same function can run. No result depends on the choice.
    Tiling (*refitted)(const Tiling& tiling, const ProductSizes& sizes, int64_t groups);
    Layout (*weight_layout)(const Graph& graph, const PixelProduct& product, const Tiling& tiling);
    /// Adds the kind and OWN(work) to a layer that has its epilogue.
    void (*write_work)(TileLayer& layer, const Graph& graph, const ProductPlan& plan);
    /// For a tiling that `shares_weights`: others that are worth a function for other sizes of the class.
    std::vector<Tiling> (*alternatives)(const Tiling& tiling, const PixelProduct& product, int64_t groups) = nullptr;
    /// The `weight_layout` of such tilings, if the product can have any.
    std::optional<Layout> (*shared_layout)(const PixelProduct& product) = nullptr;
    /// Makes one of the `tilings` of `first` go on to its tail, if that is quicker than a layer for each.
    bool (*add_tail)(Tiling& tiling, const PixelProduct& first, const PixelProduct& tail, int64_t groups) = nullptr;
    bool sums_rows = false;       ///< Its workers can give the epilogue its `moments`.
    bool takes_twins = false;     ///< They can give it `twins`.
    bool holds_partners = false;  ///< Of a region with a `partner_distance`.
    bool reads_parts = false;     ///< It can load a `second_source`.
    bool takes_windows =
        false;  ///< Its `tilings` heed those after a product, and are none unless they beat two layers.
  } products;

  struct Strips {
    /// The room for a box of the source, which comes in whole pages, for its weights and for its results.
    int64_t source_bytes;
    int64_t page_bytes;
    int64_t weight_bytes;
    int64_t result_bytes;
    bool joins_boxes;
    /// The same for a layer that has strips.cl.
    void (*write_work)(TileLayer& layer, const ProductPlan& plan);
  } strips;

  struct Attentions {
    int64_t most_features;
    int64_t most_features_of_two_halves;  ///< With longer keys, only half of the workers take queries.
    int64_t block_bytes;                  ///< Of a block of keys, and of one of values.
    int64_t most_keys_at_once = 0;  ///< Of up to 64 features. A single block needs fewer registers, and may be larger.
    /// The same for a layer that has its softmax.
    void (*write_work)(TileLayer& layer, const AttentionPlan& plan);
  } attention;

  struct Recurrences {
    int64_t most_units;    ///< Of a tile, whose sums need local memory.
    int64_t most_weights;  ///< Of one gate, that a tile can hold in registers.
  } recurrence;
};

/// The place of `text` in compiled PTX. Throws a DeviceError if it has none.
size_t place_in_ptx(const std::string& ptx, std::string_view text);

}  // namespace infer
