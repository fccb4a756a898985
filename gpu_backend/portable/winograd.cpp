#include "embedded/winograd.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "gpu_backend/codegen/emitter.hpp"
#include "gpu_backend/codegen/product_functions.hpp"
#include "gpu_backend/portable/families.hpp"
#include "graph/analysis/contraction.hpp"

namespace infer {
namespace {

// winograd.cl has these numbers' meanings.
constexpr int64_t kSide = 32;
constexpr int64_t kDepth = 8;
constexpr int64_t kLocalBytes = 16 * kDepth * (2 * kSide + 4) * 4;

/// The images, and the patches down and across each.
Extents patches_of(const Node& product) {
  return {product.shape[0], ceil_div(product.shape[2], 2), ceil_div(product.shape[3], 2)};
}

Extent winograd_tiles(const Graph& graph, ValueId product) {
  const Contraction contraction(graph, product);
  return contraction.batches() * ceil_div(element_count(patches_of(graph[product])), kSide) *
         ceil_div(contraction.columns(), kSide);
}

/// Writes the functions that winograd.cl asks of the host.
class WinogradWriter {
 public:
  explicit WinogradWriter(const Problem& problem)
      : graph_(problem.graph),
        region_(problem.region),
        product_(region_.products[0]),
        contraction_(graph_, product_),
        patches_(patches_of(graph_[product_])),
        snippet_(snippet_with_operands(graph_, region_)) {}

  Snippet write() && {
    snippet_.define_size("PATCHES", element_count(patches_));
    snippet_.define_size("COLUMNS", contraction_.columns());
    snippet_.define_size("CHANNELS", contraction_.channels());
    write_patch();
    write_window();
    write_results();
    return std::move(snippet_);
  }

 private:
  void write_patch() {
    Emitter emitter(graph_, region_);
    SourceWriter& source = emitter.source();
    const Index batch = source.variable("batch", contraction_.batches());
    const Index patch = source.variable("patch", round_up(element_count(patches_), kSide));
    const Index channel = source.variable("channel", round_up(contraction_.channels(), kDepth));
    const ValueId input = graph_[product_].inputs[0];
    const Extents& pads = graph_[product_].as<Conv>()->pads;
    const Coordinates at = unflatten(patch, patches_);
    Points points;
    for (int place = 0; place < 16; ++place) {
      points.push_back(point_inside({at[0], batch * contraction_.channels() + channel, at[1] * 2 + place / 4 - pads[0],
                                     at[2] * 2 + place % 4 - pads[1]},
                                    graph_[input].shape, {{channel, contraction_.channels()}}));
    }
    const Names names = emitter.values_or_zero(input, points);
    source.line("return (float16)({});", fmt::join(names, ", "));
    add("float16 OWN(load_patch)(INDEX batch, INDEX patch, INDEX channel", source);
    snippet_.definitions["INDEX"] = source.index_type();
  }

  void write_window() {
    Emitter emitter(graph_, region_);
    SourceWriter& source = emitter.source();
    const Index batch = source.variable("batch", contraction_.batches());
    const Index column = source.variable("column", round_up(contraction_.columns(), kSide));
    const Index channel = source.variable("channel", round_up(contraction_.channels(), kDepth));
    const Condition exists =
        conjunction(inside({column, channel}, {contraction_.columns(), contraction_.channels()}), {});
    Points points;
    for (int tap = 0; tap < 9; ++tap)
      points.push_back({{batch * contraction_.columns() + column, channel, tap / 3, tap % 3}, exists});
    const Names names = emitter.values_or_zero(graph_[product_].inputs[1], points);
    source.line("return (float16)({}, (float4)0, (float3)0);", fmt::join(names, ", "));
    add("float16 OWN(load_window)(INDEX batch, INDEX column, INDEX channel", source);
  }

  void write_results() {
    Emitter emitter(graph_, region_);
    SourceWriter& source = emitter.source();
    const Index batch = source.variable("batch", contraction_.batches());
    const Coordinates at = unflatten(source.variable("patch", round_up(element_count(patches_), kSide)), patches_);
    const Index y = at[1] * 2 + source.variable("line", 2);
    const Index quad = source.variable("quad", round_up(contraction_.columns(), kSide) / 4);
    const Extents& shape = graph_[product_].shape;
    Points points;
    for (int sum = 0; sum < 8; ++sum) {
      const Index x = at[2] * 2 + sum / 4;
      Condition exists = inside({at[0], y, x}, {shape[0], shape[2], shape[3]});
      exists.push_back({quad, ceil_div(contraction_.columns() - sum % 4, 4)});
      points.push_back({{at[0], batch * contraction_.columns() + quad * 4 + sum % 4, y, x}, conjunction(exists, {})});
      emitter.bind(product_, points.back().position, fmt::format("sums.s{}", sum));
    }
    emitter.store(points);
    add("void OWN(store_results)(INDEX batch, INDEX patch, INDEX line, INDEX quad, float8 sums", source);
  }

  void add(std::string_view start, const SourceWriter& body) {
    snippet_.text += fmt::format("INLINE {}, PARAMETERS) {{\n{}}}\n\n", start, body.text());
  }

  const Graph& graph_;
  const Region& region_;
  ValueId product_;
  Contraction contraction_;
  Extents patches_;
  Snippet snippet_;
};

GridKernel winograd_kernel(const Problem& problem) {
  Snippet snippet = WinogradWriter(problem).write();
  // On a CPU unrolling only lengthens the build.
  snippet.define("UNROLLED", problem.device.kind == DeviceInfo::Kind::Cpu ? 1 : kDepth);
  snippet.text += kWinogradSource;
  return {std::move(snippet), winograd_tiles(problem.graph, problem.region.products[0]), kSide * kDepth};
}

bool has_dense_three_by_three(const Graph& graph, ValueId product) {
  const Conv* conv = graph[product].as<Conv>();
  const Extents& window = graph[graph[product].inputs[1]].shape;
  const std::vector<int64_t> ones{1, 1};
  return conv != nullptr && conv->strides == ones && conv->dilations == ones && conv->spreads == ones &&
         surely_equal(window[2], 3) && surely_equal(window[3], 3);
}

}  // namespace

std::vector<Configuration> winograd_kernels(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  if (!has_product_functions(graph, region) || device.largest_work_group < kSide * kDepth ||
      device.local_memory_bytes < kLocalBytes) {
    return {};
  }
  const ValueId product = region.products[0];
  const Contraction contraction(graph, product);
  if (!is_float(graph[product].type) || !has_dense_three_by_three(graph, product) ||
      contraction.columns().typical() < 8)
    return {};

  // It takes few channels to outweigh the last transform, and half-empty tiles lose what the others gain.
  constexpr int64_t kLeastChannels = 16;
  const int64_t results = winograd_tiles(graph, product).typical() * kSide * kSide * 4;
  const bool gains = device.kind != DeviceInfo::Kind::Cpu && contraction.channels().typical() >= kLeastChannels &&
                     element_count(graph[product].shape).typical() * 3 >= results * 2 &&
                     winograd_tiles(graph, product).typical() * 2 >= device.compute_units;
  return {{.name = "winograd",
           .weights = weights_by_step(graph, product, 4),
           .is_long_shot = !gains,
           .generate = winograd_kernel}};
}

}  // namespace infer
