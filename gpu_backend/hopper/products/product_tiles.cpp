#include <algorithm>

#include "embedded/product_tile.hpp"
#include "gpu_backend/hopper/families.hpp"
#include "gpu_backend/hopper/multiply.hpp"
#include "gpu_backend/hopper/products/epilogue.hpp"
#include "gpu_backend/hopper/products/tiling.hpp"

namespace infer {
namespace {

class LayerWriter {
 public:
  LayerWriter(const Problem& problem, PixelProduct product, Tiling tiling)
      : problem_(problem),
        graph_(problem.graph),
        product_(std::move(product)),
        tiling_(std::move(tiling)),
        epilogue_(make_epilogue(problem.graph, problem.region, product_)) {}

  TileLayer write() const {
    TileLayer layer{.snippet = snippet(),
                    .vectors = epilogue_.vectors,
                    .numbers = epilogue_.numbers,
                    .weights = graph_[product_.product()].inputs[1]};
    layer.maps[0] = map_of(product_.source(), source_box(product_, tiling_),
                           {1, product_.across().stride, 1, product_.down().stride});
    if (epilogue_.result) layer.maps[2] = map_of(*epilogue_.result, tiling_.box, {1, 1, 1, 1}, slot_row_bytes());
    if (epilogue_.other) layer.maps[3] = map_of(*epilogue_.other, tiling_.box, {1, 1, 1, 1}, slot_row_bytes());

    // In the order of memory, so that the tiles which a later one waits for are neighbours in the list.
    constexpr std::array kOrder{kImage, kY, kX, kChannel};
    Shape size = tiling_.box;
    size[kX] *= tiling_.boxes;
    Shape counts;
    for (const int axis : kOrder) counts.push_back(ceil_div(product_.extents()[axis], size[axis]));
    const TileRecord shared = shared_fields();
    Shape numbers(4);
    std::array<Range, 4> box;
    do {
      for (size_t which = 0; const int axis : kOrder) {
        const int64_t first = numbers[which++] * size[axis];
        box.at(axis) = {first, std::min(first + size[axis], product_.extents()[axis]) - 1};
      }
      layer.tiles.push_back(tile(shared, box));
    } while (next_position(numbers, counts));
    return layer;
  }

 private:
  int64_t slot_columns() const { return product_.slot_columns(tiling_.box[kChannel]); }
  int64_t slot_row_bytes() const { return product_.slot_row_bytes(tiling_.box[kChannel]); }

  /// How the floats of a word of a result slot are read and written.
  void define_packing(Snippet& snippet) const {
    const DataType result = graph_[problem_.region.root].type;
    if (product_.stages_bytes()) {
      const bool is_other_signed = epilogue_.other && graph_[epilogue_.other->element.value].type == DataType::I8;
      snippet.definitions["UNPACK(word, pair)"] = fmt::format("unpack_bytes(word, pair, {})", is_other_signed);
      snippet.definitions["PACK(pairs)"] = fmt::format("pack_bytes(pairs[0], pairs[1], {})", result == DataType::I8);
    } else {
      snippet.definitions["UNPACK(word, pair)"] = "unpack_halves(word)";
      snippet.definitions["PACK(pairs)"] =
          result == DataType::F16 ? "pack_halves(pairs[0])" : "pack_halves_saturating(pairs[0])";
    }
  }

  Snippet snippet() const {
    Snippet snippet = epilogue_.snippet;
    take_pointers_from_layer(snippet, graph_, problem_.region);
    snippet.define("WIDTH", tiling_.box[kChannel]);
    snippet.define("SLICES", slice_count(product_));
    snippet.define("HAS_OTHER", epilogue_.other ? 1 : 0);
    snippet.define("IS_STAGED", epilogue_.result ? 1 : 0);
    snippet.define("SLOT_COLUMNS", slot_columns());
    snippet.define("SLOT_ROW_BYTES", slot_row_bytes());
    snippet.definitions["SUMS(width)"] = is_byte(product_.type()) ? "int##width" : "float##width";
    define_packing(snippet);
    snippet.define("HAS_HALO", tiling_.has_halo ? 1 : 0);
    snippet.define("ENTRY_PAGES",
                   (tiling_.has_halo ? 1 : tiling_.stage_down) * ceil_div(source_bytes(product_, tiling_), kPageBytes));
    snippet.define("STAGE_ACROSS", tiling_.stage_across);
    snippet.define("STAGE_DOWN", tiling_.stage_down);
    snippet.define("STEP_BYTES", step_bytes(product_, tiling_));
    if (product_.is_sliced()) {
      define_sliced_multiply(snippet, "MULTIPLY");
    } else {
      define_multiply(snippet, "MULTIPLY", product_.type(), PixelProduct::factor_type(graph_, product_.product(), 1),
                      tiling_.box[kChannel]);
    }
    snippet.text += kProductTileSource;
    return snippet;
  }

  TileRecord shared_fields() const {
    const PixelProduct::Slide& across = product_.across();
    const PixelProduct::Slide& down = product_.down();
    const Shape loaded = source_box(product_, tiling_);
    TileRecord record;
    record.chunks = chunk_count(product_);
    record.chunk_channels = kRowBytes / size_of(product_.type());
    record.stages = step_count(product_) / tiling_.stage_steps();
    record.source_bytes = source_bytes(product_, tiling_);
    record.rows = tiling_.rows();
    if (tiling_.has_halo) {
      record.steps_across = across.taps;
      record.steps_down = down.taps;
      record.group_bytes = loaded[kX] * kRowBytes;
      record.row_bytes = loaded[kImage] * record.group_bytes;
    } else {
      record.loads_across = across.taps;
      record.loads_down = down.taps;
      record.dilation_across = across.dilation;
      record.dilation_down = down.dilation;
      record.steps_down = record.loads_in_entry = tiling_.stage_down;
      record.group_bytes = 8 * kRowBytes;
      record.row_bytes = round_up(record.source_bytes, kPageBytes);
    }
    record.box_advance = tiling_.box[kX] * across.stride;
    record.box_width = tiling_.box[kX];
    record.stage_kilobytes = tiling_.stage_steps() * step_bytes(product_, tiling_) / 1024;
    record.keeps_weights = tiling_.keeps_weights ? 1 : 0;
    record.box_images = tiling_.box[kImage];
    record.result_slots = tiling_.box[kChannel] / slot_columns();
    record.slot_columns = slot_columns();
    record.other_bytes = epilogue_.other ? tiling_.rows() * slot_row_bytes() : 0;
    record.is_staged = epilogue_.result ? 1 : 0;
    record.is_eager = tile_count(product_, tiling_) > 3 * problem_.device.compute_units ? 1 : 0;
    return record;
  }

  Tile tile(TileRecord record, std::array<Range, 4> box) const {
    const auto reach = [](const Range& range, const PixelProduct::Slide& slide) {
      return Range{range.low * slide.stride - slide.pad,
                   range.high * slide.stride - slide.pad + (slide.taps - 1) * slide.dilation};
    };
    const int64_t channel = box[kChannel].low / product_.group_columns() * product_.group_channels();
    std::array source{Range{channel, channel + product_.group_channels() - 1}, reach(box[kX], product_.across()),
                      box[kImage], reach(box[kY], product_.down())};
    record.column = static_cast<int32_t>(box[kChannel].low);
    record.x = static_cast<int32_t>(box[kX].low);
    record.image = static_cast<int32_t>(box[kImage].low);
    record.y = static_cast<int32_t>(box[kY].low);
    record.source_channel = static_cast<int32_t>(channel);
    record.source_x = static_cast<int32_t>(source[kX].low);
    record.source_y = static_cast<int32_t>(source[kY].low);
    record.weights = box[kChannel].low / tiling_.box[kChannel] * record.stages * record.stage_kilobytes * 1024;
    record.boxes = ceil_div(box[kX].high + 1 - box[kX].low, tiling_.box[kX]);
    // The first tiles to use some weights fetch them all from memory while they wait for their input.
    record.prefetches_weights = record.x == 0 && record.image == 0 && record.y == 0 ? 1 : 0;

    Tile tile{.record = record};
    add_box(tile.footprint, graph_, product_.source(), source);
    if (epilogue_.result) add_box(tile.footprint, graph_, *epilogue_.result, box);
    if (epilogue_.other) add_box(tile.footprint, graph_, *epilogue_.other, box);
    box[kChannel] = {box[kChannel].low / 2, box[kChannel].high / 2};
    add_accesses(tile.footprint, graph_, epilogue_.accesses, box);
    return tile;
  }

  const Problem& problem_;
  const Graph& graph_;
  PixelProduct product_;
  Tiling tiling_;
  Epilogue epilogue_;
};

}  // namespace

std::optional<Target::Preference> product_tile_preference(const Graph& graph, ValueId product,
                                                          const DeviceInfo& device) {
  if (!PixelProduct::accepts(graph, product)) return std::nullopt;
  const Node& node = graph[product];
  const int axis = node.is<Conv>() ? 1 : node.rank() - 1;
  const DataType type = PixelProduct::factor_type(graph, product);
  const int64_t alignment = is_byte(type) ? 16 : 8;
  const auto pixels = [&](const Shape& shape) {
    return Layout::innermost(node.rank(), axis, shape[axis] % alignment == 0 ? 1 : alignment);
  };
  return Target::Preference{
      .operand = Storage{type, pixels(graph[node.inputs[0]].shape)},
      .result = pixels(node.shape),
      .channel_block = kRowBytes / size_of(type),
      .depth_parts = node.is<Conv>() ? depth_parts(Contraction(graph, product), type, device.compute_units) : 1};
}

std::vector<Configuration> product_tiles(const Problem& problem) {
  if (!has_tile_machine(problem.device, problem.options)) return {};
  const std::optional<PixelProduct> product = PixelProduct::of(problem.graph, problem.region);
  if (!product) return {};

  std::vector<Configuration> configurations;
  for (const Tiling& tiling : tilings_of(*product, problem.device.compute_units)) {
    configurations.push_back({.name = "wgmma " + tiling.name(),
                              .weights = product->weight_storage(problem.graph, tiling.box[kChannel]),
                              .needs_weights = true,
                              .arithmetic = problem.graph[product->product()].precision,
                              .generate = [tiling](const Problem& ready) {
                                return LayerWriter(ready, *PixelProduct::of(ready.graph, ready.region), tiling).write();
                              }});
  }
  return configurations;
}

}  // namespace infer
