#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "embedded/queries_record.hpp"
#include "embedded/queries_tile.hpp"
#include "gpu_backend/tiles/families.hpp"
#include "gpu_backend/tiles/queries/queries_plan.hpp"
#include "graph/analysis/four_bits.hpp"

namespace infer {

namespace records {
#include "gpu_backend/tiles/queries/queries_record.cl"
}  // namespace records

namespace {

/// Those that one lane has of a key.
constexpr int64_t kLaneFeatures = 8;

/// Whether an element may have other values as that variable of its position changes.
bool varies_with(const Graph& graph, const Place& element, int variable) {
  const Place source = source_of(graph, element);
  if (std::ranges::none_of(source.position, [&](const Index& index) { return index.depends_on(variable); }))
    return false;
  const Node& node = graph[source.value];
  return !node.is<Map>() || node.is_stored || std::ranges::any_of(node.inputs, [&](ValueId input) {
    return varies_with(graph, {input, broadcast_position(source.position, graph[input].shape)}, variable);
  });
}

/// Attention whose rows are all its images, heads and queries, in order.
class FewQueries {
 public:
  FewQueries(const Graph& graph, Attention attention) : graph_(graph), attention_(std::move(attention)) {}

  const Attention& attention() const { return attention_; }
  ValueId queries() const { return graph_[attention_.scores].inputs[0]; }
  ValueId keys() const { return graph_[attention_.scores].inputs[1]; }
  ValueId values() const { return graph_[attention_.result].inputs[1]; }

  Extent rows() const { return element_count(row_extents()); }
  Extent key_count() const { return graph_[attention_.scores].shape.back(); }
  int64_t depth() const { return graph_[queries()].shape.back(); }
  int64_t width() const { return graph_[attention_.result].shape.back(); }
  int64_t lanes() const {
    return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max(depth(), width()) / kLaneFeatures));
  }

  /// In the queries, the scores or the result.
  Coordinates in_row(ValueId value, const Index& row, const Index& last) const {
    Coordinates position = unflatten(row, row_extents());
    position.push_back(last);
    return broadcast_position(position, graph_[value].shape);
  }
  /// In the keys or the values that a row sees.
  Coordinates seen_by(const Index& row, ValueId operand, bool is_key, const Index& key, const Index& feature) const {
    Coordinates position = unflatten(row, row_extents());
    position.back() = is_key ? feature : key;
    position.push_back(is_key ? key : feature);
    return broadcast_position(position, graph_[operand].shape);
  }

  bool shares_keys(int64_t bundled) const {
    if (!surely_multiple(rows(), bundled)) return false;
    const Index row = Index::variable(0, rows() / bundled) * bundled + Index::variable(1, bundled);
    return std::ranges::all_of(std::array{true, false}, [&](bool is_key) {
      const ValueId operand = is_key ? keys() : values();
      return !varies_with(graph_, {operand, seen_by(row, operand, is_key, 0, 0)}, 1);
    });
  }

 private:
  Extents row_extents() const {
    const Extents& shape = graph_[attention_.scores].shape;
    return {shape.begin(), shape.end() - 1};
  }

  const Graph& graph_;
  Attention attention_;
};

struct QueriesTiling {
  int64_t rows;  ///< Of a bundle.
  int64_t parts;
  int64_t at_once;
  double microseconds;
};

std::vector<QueriesTiling> queries_tilings(const FewQueries& problem, const DeviceInfo& device) {
  constexpr int64_t kMostRows = 8;
  constexpr int64_t kMostParts = 32;
  constexpr double kWaitForMemory = 0.7;
  constexpr double kEachKeyOfRow = 0.05;
  constexpr double kEachKey = 0.11;
  constexpr double kEachRow = 0.5;
  constexpr double kMeeting = 1.3;
  // With more than half of the groups, it keeps the next layer from loading its weights meanwhile.
  constexpr double kCrowding = 1;
  const int64_t registers = architecture_of(device).scratch.registers;
  const int64_t teams = kWorkers / problem.lanes();
  std::vector<QueriesTiling> tilings;
  for (int64_t rows = 1; rows <= kMostRows; ++rows) {
    // A row keeps its query and its sums, and a key has its value.
    const int64_t most_at_once = registers / (2 * kLaneFeatures) + 1 - rows;
    if (most_at_once < 1 || !problem.shares_keys(rows)) continue;
    for (int64_t parts = 1; parts <= kMostParts && (parts == 1 || parts * teams <= problem.key_count().typical());
         parts *= 2) {
      const int64_t turns = ceil_div(problem.key_count().typical(), parts * teams);
      const int64_t rounds = ceil_div(turns, most_at_once);
      const int64_t tiles = problem.rows().typical() / rows * parts;
      const auto waves = static_cast<double>(ceil_div(tiles, tile_groups(device)));
      const double tile = static_cast<double>(rounds) * kWaitForMemory +
                          static_cast<double>(turns) * (kEachKey + static_cast<double>(rows) * kEachKeyOfRow) +
                          static_cast<double>(rows) * kEachRow + (parts > 1 ? kMeeting : 0);
      tilings.push_back(
          {rows, parts, ceil_div(turns, rounds), tile * waves + (tiles * 2 > tile_groups(device) ? kCrowding : 0)});
    }
  }
  std::ranges::stable_sort(tilings, {}, &QueriesTiling::microseconds);
  return tilings;
}

/// Writes the functions that queries_tile.cl asks of the host. In all their accesses, variable 0 is the bundle.
class QueriesWriter {
 public:
  QueriesWriter(const Problem& problem, const FewQueries& shape, int64_t rows, Snippet& snippet)
      : problem_(problem), shape_(shape), rows_(rows), snippet_(snippet) {}

  std::vector<Access> write() && {
    add("float8 OWN(query)", {{"row", rows_}, {"run", shape_.lanes()}}, "",
        [&](Emitter& emitter, const Index& first, const Coordinates& at) {
          return_run(emitter, shape_.queries(), at[1], shape_.depth(),
                     [&](const Index& feature) { return shape_.in_row(shape_.queries(), first + at[0], feature); });
        });
    for (const bool is_key : {true, false}) {
      const ValueId operand = is_key ? shape_.keys() : shape_.values();
      add(is_key ? "float8 OWN(key)" : "float8 OWN(value)", {{"key", shape_.key_count()}, {"run", shape_.lanes()}}, "",
          [&](Emitter& emitter, const Index& first, const Coordinates& at) {
            return_run(emitter, operand, at[1], is_key ? shape_.depth() : shape_.width(),
                       [&](const Index& feature) { return shape_.seen_by(first, operand, is_key, at[0], feature); });
          });
    }
    const Attention& attention = shape_.attention();
    add("float OWN(logit)", {{"row", rows_}, {"key", shape_.key_count()}}, "float score, ",
        [&](Emitter& emitter, const Index& first, const Coordinates& at) {
          const Coordinates position = shape_.in_row(attention.scores, first + at[0], at[1]);
          emitter.bind(attention.scores, position, "score");
          emitter.source().line("return {};", emitter.values(attention.logits, {{position, {}}})[0]);
        });
    add("void OWN(finish)", {{"row", rows_}, {"feature", shape_.width()}}, "float result, ",
        [&](Emitter& emitter, const Index& first, const Coordinates& at) {
          const Coordinates position = shape_.in_row(attention.result, first + at[0], at[1]);
          emitter.bind(attention.result, position, "result");
          emitter.store({{position, {}}});
        });
    return varying_accesses(problem_.graph, std::move(accesses_));
  }

 private:
  /// `body` gets the bundle's first row, and the other variables.
  void add(std::string_view function, const std::vector<std::pair<std::string, Extent>>& variables,
           std::string_view more, const std::function<void(Emitter&, const Index&, const Coordinates&)>& body) {
    Emitter emitter(problem_.graph, problem_.region, FunctionAccuracy::OfHalves);
    SourceWriter& source = emitter.source();
    const Index bundle = source.variable("bundle", shape_.rows() / rows_);
    std::string parameters = fmt::format("{} bundle, ", source.index_type());
    Coordinates others;
    for (const auto& [name, extent] : variables) {
      others.push_back(source.variable(name, extent));
      parameters += fmt::format("{} {}, ", source.index_type(), name);
    }
    body(emitter, bundle * rows_, others);
    snippet_.text += fmt::format("INLINE {}({}{}PARAMETERS) {{\n{}}}\n", function, parameters, more, source.text());
    std::ranges::copy(emitter.accesses(), std::back_inserter(accesses_));
  }

  /// A lane past the last feature has zeros.
  static void return_run(Emitter& emitter, ValueId value, const Index& run, int64_t features,
                         const std::function<Coordinates(const Index&)>& position_of) {
    Points points;
    for (int lane = 0; lane < kLaneFeatures; ++lane) {
      points.push_back({position_of(run * kLaneFeatures + lane), conjunction({{run, features / kLaneFeatures}}, {})});
    }
    const Names names = emitter.values_or_zero(value, points);
    emitter.source().line("return (float8)({});", fmt::join(names, ", "));
  }

  const Problem& problem_;
  const FewQueries& shape_;
  int64_t rows_;
  Snippet& snippet_;
  std::vector<Access> accesses_;
};

const auto kQueriesKind = std::make_shared<const TileKind>(TileKind{"queries", {kQueriesRecordSource}});

TileLayer queries_layer(const Problem& problem, const QueriesTiling& tiling) {
  const auto& [graph, region, device, options] = problem;
  const FewQueries shape(graph, match_attention(graph, region.root).value());
  TileLayer layer{.kind = kQueriesKind, .snippet = snippet_with_operands(graph, region)};
  Snippet& snippet = layer.snippet;
  take_pointers_from_layer(snippet, graph, region);
  snippet.define("ROWS", tiling.rows);
  snippet.define("PARTS", tiling.parts);
  snippet.define("AT_ONCE", tiling.at_once);
  snippet.define("LANES", shape.lanes());
  snippet.define("WIDTH", shape.width());
  snippet.define("ZEROES_HIDDEN_ROWS", shape.attention().zeroes_hidden_rows ? 1 : 0);
  const int64_t partial_bytes = (shape.lanes() * kLaneFeatures + 4) * 4;
  layer.plan = std::make_shared<const QueriesPlan>(
      QueriesPlan{shape.rows() / tiling.rows, shape.key_count(), tiling.parts, tiling.rows * partial_bytes,
                  QueriesWriter(problem, shape, tiling.rows, snippet).write()});
  snippet.text += kQueriesTileSource;
  return layer;
}

}  // namespace

TileSet cut_tiles(const QueriesPlan& plan, SymbolValues values) {
  const std::vector<Access> accesses = accesses_at(plan.accesses, values);
  const int64_t bundles = plan.bundles.at(values);
  const int64_t keys = plan.keys.at(values);
  TileSet set{.workspace_bytes = plan.parts > 1 ? bundles * plan.parts * plan.tile_bytes : 0};
  records::Tile tile{.is_eager = 1, .runs_alone = 1, .results = kOwnAccesses};
  for (int64_t bundle = 0; bundle < bundles; ++bundle) {
    for (int64_t part = 0; part < plan.parts; ++part) {
      set_own(tile, records::QueriesTile{static_cast<uint32_t>(bundle), static_cast<uint32_t>(part),
                                         static_cast<uint32_t>(keys * part / plan.parts),
                                         static_cast<uint32_t>(keys * (part + 1) / plan.parts)});
      set.tiles.push_back(tile);
      set.touch(accesses, std::array{Range{bundle, bundle}});
    }
  }
  return set;
}

bool has_few_queries(const Graph& graph, const Attention& attention) {
  constexpr int64_t kMostQueries = 2;
  constexpr int64_t kMostFeatures = 32 * kLaneFeatures;
  const Node& scores = graph[attention.scores];
  const Node& result = graph[attention.result];
  const auto suits_lanes = [](Extent features) {
    return !features.is_open() && features > 0 && features <= kMostFeatures && features % kLaneFeatures == 0;
  };
  return scores.precision == Precision::F16 && result.rank() == scores.rank() &&
         surely_at_most(scores.shape.end()[-2], kMostQueries) &&
         std::equal(scores.shape.begin(), scores.shape.end() - 1, result.shape.begin()) &&
         element_count(scores.shape) > 0 && suits_lanes(graph[scores.inputs[0]].shape.back()) &&
         suits_lanes(result.shape.back());
}

std::vector<Configuration> queries_tiles(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  if (!may_be_tiles(problem) || region.products.size() != 2) return {};
  const std::optional<Attention> attention = match_attention(graph, region.root);
  if (!attention || !has_few_queries(graph, *attention)) return {};
  std::vector<Configuration> configurations;
  for (const QueriesTiling& tiling : queries_tilings({graph, *attention}, device)) {
    configurations.push_back({.name = fmt::format("tiles queries {} in {} parts", tiling.rows, tiling.parts),
                              .arithmetic = Precision::F16,
                              .generate = [tiling](const Problem& ready) { return queries_layer(ready, tiling); }});
  }
  return configurations;
}

}  // namespace infer
