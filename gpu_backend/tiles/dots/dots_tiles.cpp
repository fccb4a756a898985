#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "embedded/dots_instructions.hpp"
#include "embedded/dots_of_codes.hpp"
#include "embedded/dots_of_halves.hpp"
#include "embedded/dots_record.hpp"
#include "embedded/dots_scratch.hpp"
#include "embedded/dots_tile.hpp"
#include "gpu_backend/codegen/dot_routine.hpp"
#include "gpu_backend/codegen/product_functions.hpp"
#include "gpu_backend/codegen/scalar.hpp"
#include "gpu_backend/tiles/dots/dots_plan.hpp"
#include "gpu_backend/tiles/dots/dots_tiling.hpp"
#include "gpu_backend/tiles/families.hpp"
#include "graph/analysis/contraction.hpp"
#include "graph/analysis/four_bits.hpp"
#include "graph/analysis/row_sums.hpp"

namespace infer {

namespace records {
#include "gpu_backend/tiles/dots/dots_record.cl"
}  // namespace records

namespace {

/// The stored constants that the last maps on the way to a value read.
std::vector<ValueId> constants_behind(const Graph& graph, ValueId value) {
  std::vector<ValueId> constants;
  while (!graph[value].is_stored && graph[value].is<Map>()) {
    const std::vector<ValueId>& inputs = graph[value].inputs;
    std::ranges::copy_if(inputs, std::back_inserter(constants),
                         [&](ValueId input) { return graph[input].is_constant && graph[input].is_stored; });
    const auto varying = std::ranges::find_if(inputs, [&](ValueId input) { return !graph[input].is_constant; });
    if (varying == inputs.end()) break;
    value = *varying;
  }
  return constants;
}

/// Writes the functions that dots_tile.cl asks of the host.
class DotsWriter {
 public:
  DotsWriter(const Problem& problem, const DotsTiling& tiling, Snippet& snippet)
      : problem_(problem),
        graph_(problem.graph),
        tiling_(tiling),
        product_(problem.region.products[0]),
        contraction_(graph_, product_),
        snippet_(snippet) {}

  void write_weights() {
    Emitter emitter(graph_, problem_.region);
    SourceWriter& source = emitter.source();
    const Index column = source.variable("column", contraction_.columns());
    const Coordinates position{source.variable("run", tiling_.runs) * tiling_.run_steps(), column};
    const std::optional<PackedWeights> packed = packed_weights(graph_, product_);
    const Element run = stored_element(graph_, packed ? packed->words : graph_[product_].inputs[1], position).value();
    const std::vector<ValueId>& inputs = problem_.region.inputs;
    add("__global const void* OWN(run_at)", fmt::format("{0} column, {0} run", source.index_type()),
        fmt::format("  return in{} + ({});\n", std::ranges::find(inputs, run.value) - inputs.begin(),
                    source.format(run.offset)));
    if (packed) write_blocks(*packed);
  }

  /// Returns what it reads.
  std::vector<Access> write_left() {
    constexpr int64_t kMostHeld = 4;
    const ValueId left = graph_[product_].inputs[0];
    const int64_t lanes = kWorkers / tiling_.rows;
    Emitter emitter(graph_, problem_.region, FunctionAccuracy::OfHalves);
    SourceWriter& source = emitter.source();
    const Index row = min(source.variable("row", tiling_.rows), Index(contraction_.rows() - 1));
    const Index lane = source.variable("lane", lanes);
    const auto position_at = [&](const Index& step) {
      return contraction_.factors(contraction_.result(0, row, 0), step).left;
    };
    const auto each_eighth = [&](int64_t steps, ValueId value,
                                 const std::function<void(const Index&, const Names&)>& use) {
      const int64_t turns = ceil_div(steps, kEighth * lanes);
      if (turns > kMostHeld) source.line("#pragma unroll {}", kMostHeld);
      emitter.repeat(turns, kMostHeld, [&](const Index& turn) {
        const Index eighth = turn * lanes + lane;
        Points points;
        for (int step = 0; step < kEighth; ++step) {
          points.push_back({broadcast_position(position_at(eighth * kEighth + step), graph_[value].shape),
                            conjunction({{eighth, contraction_.depth() / kEighth}}, {})});
        }
        use(eighth, emitter.values_or_zero(value, points));
      });
    };

    // A norm's gains are on their way before its sums hold the workers up.
    if (tiling_.padded_steps() <= kMostHeld * kEighth * lanes) {
      for (const ValueId gains : constants_behind(graph_, left))
        each_eighth(tiling_.padded_steps(), gains, [](const Index&, const Names&) {});
    }
    for (int turn = 0; const ValueId sum : row_sums_in(graph_, left, problem_.region)) {
      const std::string total = emitter.start_totals(DataType::F32, 0.0, 1)[0];
      each_eighth(contraction_.depth(), graph_[sum].inputs[0],
                  [&](const Index&, const Names& terms) { source.line("{} += {};", total, fmt::join(terms, " + ")); });
      emitter.bind(sum, position_at(0),
                   source.define("float", fmt::format("OWN(row_total)(scratch, row, {}, {})", total, turn++)));
    }
    each_eighth(tiling_.padded_steps(), left, [&](const Index& eighth, const Names& steps) {
      source.line("OWN(put_left)(scratch, row, {}, (float8)({}));", source.format(eighth), fmt::join(steps, ", "));
      if (!graph_[left].is_stored || graph_[left].storage.type != DataType::F16)
        source.line("{}", overflow_check(steps));
    });
    add("void OWN(stage_left)", fmt::format("{0} row, {0} lane, __local OWN(Scratch)* scratch", source.index_type()),
        source.text());
    return varying_accesses(graph_, emitter.accesses());
  }

  /// Returns what it reads and writes, where variable 0 is the column.
  std::vector<Access> write_epilogue() {
    Emitter emitter(graph_, problem_.region, accuracy_for(problem_));
    SourceWriter& source = emitter.source();
    const Index column = source.variable("column", contraction_.columns());
    const Index row = source.variable("row", tiling_.rows);
    const Point point{contraction_.result(0, row, column), conjunction({{row, contraction_.rows()}}, {})};
    emitter.bind(product_, point.position, "sum");
    emitter.store({point});
    add("void OWN(finish)", fmt::format("{0} column, {0} row, float sum", source.index_type()), source.text());
    return varying_accesses(graph_, emitter.accesses());
  }

 private:
  void write_blocks(const PackedWeights& packed) {
    Emitter emitter(graph_, problem_.region);
    SourceWriter& source = emitter.source();
    const Index column = source.variable("column", contraction_.columns());
    const Index quad = source.variable("quad", tiling_.padded_runs() / 4);
    const auto of_runs = [&](ValueId value) {
      Points points;
      for (int run = 0; run < 4; ++run) {
        const Coordinates position{(quad * 4 + run) * tiling_.run_steps(), column};
        points.push_back({broadcast_position(position, graph_[value].shape),
                          conjunction({{quad, ceil_div(tiling_.runs - run, 4)}}, {})});
      }
      return fmt::to_string(fmt::join(emitter.values_or_zero(value, points), ", "));
    };
    const std::string scales = of_runs(packed.scales);
    source.line("return (float8)({}, {});", scales, of_runs(packed.zero_points));
    add("float8 OWN(blocks_at)", fmt::format("{0} column, {0} quad", source.index_type()), source.text());
  }

  void add(std::string_view function, std::string_view parameters, std::string_view body) {
    snippet_.text += fmt::format("INLINE {}({}, PARAMETERS) {{\n{}}}\n", function, parameters, body);
  }

  const Problem& problem_;
  const Graph& graph_;
  const DotsTiling& tiling_;
  ValueId product_;
  Contraction contraction_;
  Snippet& snippet_;
};

const auto kDotsKind = std::make_shared<const TileKind>(TileKind{"dots", {kDotsRecordSource, kDotsInstructionsSource}});

std::optional<DotsTiling> for_all_rows(const Graph& graph, ValueId product, const DeviceInfo& device) {
  if (!has_few_rows(graph, product)) return std::nullopt;
  return tile_dots(graph, product, static_cast<int64_t>(std::bit_ceil<uint64_t>(dot_rows(graph, product))), device);
}

/// Whether the weights are halves, of which each run lies together.
bool has_whole_runs(const Graph& graph, ValueId product) {
  const Extents& shape = graph[graph[product].inputs[1]].shape;
  const Index first = Index::variable(0, shape[0] / kEighth) * kEighth;
  const Index step = Index::variable(1, kEighth);
  const auto element = stored_element(graph, graph[product].inputs[1], {first + step, Index::variable(2, shape[1])});
  return element && graph[element->value].storage.type == DataType::F16 && !(element->offset - step).depends_on(1) &&
         (element->offset - step).is_multiple_of(kEighth);
}

TileLayer dots_layer(const Problem& problem, const DotsTiling& tiling) {
  const auto& [graph, region, device, options] = problem;
  TileLayer layer{.kind = kDotsKind, .snippet = snippet_with_operands(graph, region)};
  Snippet& snippet = layer.snippet;
  take_pointers_from_layer(snippet, graph, region);
  snippet.define("IS_PACKED", tiling.is_packed ? 1 : 0);
  snippet.define("ROWS", tiling.rows);
  snippet.define("RUNS", tiling.runs);
  snippet.define("ROW_LANES", kWorkers / tiling.rows);
  snippet.define("PADDED_RUNS", tiling.padded_runs());
  snippet.define("PARTS", tiling.parts);
  snippet.define("TURNS", tiling.turns);
  snippet.define("UNITS", tiling.units);
  snippet.define("ROUNDS", tiling.rounds());
  snippet.define("TILE_COLUMNS", round_up(tiling.tile_units, tiling.units) * kUnitColumns);
  snippet.text = kDotsScratchSource;
  DotsWriter writer(problem, tiling, snippet);
  writer.write_weights();
  snippet.text += tiling.is_packed ? kDotsOfCodesSource : kDotsOfHalvesSource;
  std::vector<Access> of_left = writer.write_left();
  const Contraction product(graph, region.products[0]);
  layer.plan =
      std::make_shared<const DotsPlan>(DotsPlan{product.rows(), product.columns(), tiling.tile_units * kUnitColumns,
                                                std::move(of_left), writer.write_epilogue()});
  snippet.text += kDotsTileSource;
  return layer;
}

}  // namespace

TileSet cut_tiles(const DotsPlan& plan, SymbolValues values) {
  const std::vector<Access> shared = accesses_at(plan.of_left, values);
  const std::vector<Access> own = accesses_at(plan.of_epilogue, values);
  const auto rows = static_cast<uint32_t>(plan.rows.at(values));
  TileSet set;
  records::Tile tile{.is_eager = 1, .runs_alone = 1, .results = kOwnAccesses};
  for (int64_t first = 0; first < plan.columns; first += plan.tile_columns) {
    const int64_t end = std::min(first + plan.tile_columns, plan.columns);
    set_own(tile, records::DotsTile{static_cast<uint32_t>(first), static_cast<uint32_t>(end), rows});
    set.tiles.push_back(tile);
    set.touch(shared, {});
    set.touch(own, std::array{Range{first, end - 1}});
  }
  return set;
}

bool suits_dots_tiles(const Graph& graph, ValueId product, const DeviceInfo& device, const KernelOptions& options) {
  return for_all_rows(graph, product, device) &&
         (options.sharing != WeightSharing::Strict || packed_weights(graph, product) ||
          shared_weight_layout(graph, product, device));
}

std::vector<Configuration> dots_tiles(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  if (!may_be_tiles(problem) || !suits_dots(graph, region) ||
      !suits_dots_tiles(graph, region.products[0], device, options))
    return {};
  const ValueId product = region.products[0];
  std::optional<Storage> weights = weights_for_dots(graph, product);
  if (weights && options.sharing >= WeightSharing::AllRows)
    weights->layout = shared_weight_layout(graph, product, device).value_or(weights->layout);
  return {{.name = "tiles dots",
           .weights = weights,
           .needs_weights = weights && !packed_weights(graph, product),
           .arithmetic = Precision::F16,
           .generate = [](const Problem& ready) {
             return dots_layer(ready, for_all_rows(ready.graph, ready.region.products[0], ready.device).value());
           }}};
}

std::vector<TileLayer::StandIn> dots_stand_ins(const Problem& problem) {
  // More rows take longer to stage, and each of these is one more function to build.
  constexpr std::array kMostRows{int64_t{2}, int64_t{8}};
  const auto& [graph, region, device, options] = problem;
  const ValueId product = region.products[0];
  if (!is_linear_layer(graph, product) || !has_product_functions(graph, region) || !region.reductions.empty())
    return {};
  const Extent rows = Contraction(graph, product).rows();
  if (!rows.is_open() || !surely_less(0, rows)) return {};
  std::vector<TileLayer::StandIn> stand_ins;
  for (const int64_t most : kMostRows) {
    if (surely_less(most, rows)) continue;
    const std::optional<DotsTiling> tiling = tile_dots(graph, product, most, device);
    if (tiling && has_whole_runs(graph, product))
      stand_ins.push_back({rows, most, std::make_shared<const TileLayer>(dots_layer(problem, *tiling))});
  }
  return stand_ins;
}

}  // namespace infer
