#include "gpu_backend/tiles/products/product_layer.hpp"

#include <utility>

#include "gpu_backend/tiles/families.hpp"

namespace infer {
namespace {

void define_windows(Snippet& snippet, const ImageWindows& windows, DataType type) {
  constexpr int64_t kLowestHalves = 0xFC00FC00;
  snippet.define("WINDOW_STRIDE", windows.stride);
  snippet.define("WINDOW_PAD_Y", windows.pads[0]);
  snippet.define("WINDOW_PAD_X", windows.pads[1]);
  if (windows.is_filter) return;
  const int64_t of_halves = windows.fill == 0 ? 0 : kLowestHalves;
  snippet.define("POOL_WINDOW", windows.size);
  snippet.define("POOL_FILL", is_byte(type) ? (static_cast<int64_t>(windows.fill) & 0xFF) * 0x01010101 : of_halves);
  snippet.define("POOLS_SIGNED_BYTES", type == DataType::I8 ? 1 : 0);
}

/// What the workers' function may use on any architecture, besides the epilogue OWN(finish):
///
///     WIDTH, the tiling's own_width, SLICES (the 32-byte parts of a step that hold data), SUMS(n), the type of n sums
///     HAS_HALO, and TAP_BYTES, from one of its taps to the next across
///     HAS_OTHER, and UNPACK(word, pair), which gives a pair of its floats
///     IS_STAGED, unless the epilogue stores by itself, RESULT_ELEMENT_BYTES, and PACK(pairs), which gives a word
///     HAS_MOMENTS, and CENTRES_ROWS, if the epilogue needs their means. Their length is then the first of its numbers
///     KEPT_ROUNDS, unless it is 0, in which four lanes load those of the tensor KEPT_ROWS
///     MOMENT_COLUMNS, as the result has them
///     CHECKS_HALVES, and COLUMNS_FROM(columns, pair), of which two or more mean that the pair lies inside the result
void define_product(Snippet& snippet, const Problem& problem, const ProductPlan& plan) {
  const PixelProduct& product = plan.last();
  const Tiling& tiling = plan.tiling;
  const Epilogue& epilogue = plan.epilogue;
  const ProductSizes sizes = plan.product.typical_sizes();
  const std::optional<ImageWindows> windows = windows_after_product(problem.graph, problem.region);
  const DataType staged = problem.graph[windows ? windows->image : problem.region.root].type;
  if (windows) define_windows(snippet, *windows, staged);
  snippet.define("WIDTH", tiling.own_width());
  if (tiling.strip == 0) snippet.define("SLICES", sizes.slices);
  snippet.definitions["SUMS(width)"] = is_byte(product.type()) ? "int##width" : "float##width";
  snippet.define("HAS_HALO", tiling.has_halo ? 1 : 0);
  snippet.define("TAP_BYTES", (tiling.has_halo ? sizes.slides[kX].dilation : 1) * kRowBytes);
  snippet.define("HAS_OTHER", epilogue.other ? 1 : 0);
  snippet.define("HAS_MOMENTS", epilogue.has_moments ? 1 : 0);
  snippet.define("CENTRES_ROWS", epilogue.centres_rows ? 1 : 0);
  snippet.define("KEPT_ROUNDS", epilogue.kept ? ceil_div(epilogue.kept->parts, 4) : 0);
  snippet.define("MOMENT_COLUMNS", problem.graph[problem.region.root].moment_columns);
  snippet.define("IS_STAGED", product.result() || windows ? 1 : 0);
  snippet.define("RESULT_ELEMENT_BYTES", product.stages_bytes() ? 1 : 2);
  if (product.stages_bytes()) {
    const bool is_other_signed = epilogue.other && problem.graph[epilogue.other->value].type == DataType::I8;
    const bool is_signed = staged == DataType::I8;
    snippet.definitions["UNPACK(word, pair)"] = fmt::format("unpack_bytes(word, pair, {})", is_other_signed);
    snippet.definitions["PACK(pairs)"] = fmt::format("pack_bytes(pairs[0], pairs[1], {})", is_signed);
  } else {
    snippet.definitions["UNPACK(word, pair)"] = "unpack_halves(word)";
    snippet.definitions["PACK(pairs)"] = "pack_halves(pairs[0])";
  }
  const bool checks = (windows || (problem.region.checks_halves && product.result())) && !product.stages_bytes();
  // Open columns have no vectors, so those past the end are zeros and not what follows a vector in memory.
  const Extent columns = product.extents()[kChannel];
  const bool overhangs =
      checks && !columns.is_open() && (tiling.strip != 0 || columns % tiling.width != 0) && !plan.tail;
  snippet.define("CHECKS_HALVES", checks ? 1 : 0);
  snippet.definitions["COLUMNS_FROM(columns, pair)"] = overhangs ? "((int)(columns) - (int)(pair) * 2)" : "2";
}

}  // namespace

TileLayer product_layer(const Problem& problem, const Tiling& tiling,
                        void (*write_work)(TileLayer& layer, const Graph& graph, const ProductPlan& plan)) {
  const Graph& graph = problem.graph;
  // Reordering the weights has renumbered the values.
  const PixelProduct product = PixelProduct::of(graph, problem.region).value();
  ProductPlan plan{&architecture_of(problem.device), tile_groups(problem.device), product, tiling};
  if (tiling.tail_width != 0) plan.tail = product.tail(graph, problem.region);
  const bool sums_rows = product_tiles_sum_rows(graph, product.product(), problem.device);
  plan.epilogue = make_epilogue(graph, problem.region, plan.last(), sums_rows);
  TileLayer layer{.snippet = std::move(plan.epilogue.snippet)};
  if (plan.tail) layer.snippet.text += maps_before_tail(graph, problem.region, product);
  if (!product.right()) layer.weights = graph[product.product()].inputs[1];
  if (problem.region.products.size() == 2 && !product.has_windows())
    layer.second_weights = graph[problem.region.products[1]].inputs[1];
  for (const Epilogue::Vector& vector : plan.epilogue.vectors) layer.vectors.push_back(vector.value);
  take_pointers_from_layer(layer.snippet, graph, problem.region);
  if (tiling.shares_weights) plan.alternatives = plan.architecture->products.alternatives(tiling, product, plan.groups);
  std::erase_if(plan.alternatives, [&](const Tiling& other) {
    return !other.can_write(graph[problem.region.root], plan.epilogue.partner_distance);
  });

  const auto write_function = [&](const Tiling& one) {
    plan.tiling = one;
    define_product(layer.snippet, problem, plan);
    write_work(layer, graph, plan);
  };
  for (const Tiling& other : plan.alternatives) {
    Snippet epilogue = layer.snippet;
    write_function(other);
    layer.alternatives.push_back(std::exchange(layer.snippet, std::move(epilogue)));
  }
  write_function(tiling);
  layer.plan = std::make_shared<const ProductPlan>(std::move(plan));
  return layer;
}

}  // namespace infer
