#include "gpu_backend/codegen/dot_routine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "embedded/dots.hpp"
#include "gpu_backend/codegen/product_functions.hpp"
#include "graph/analysis/contraction.hpp"
#include "graph/analysis/four_bits.hpp"

namespace infer {
namespace {

/// The floats of one vector, and the codes of one word.
constexpr int kRun = 8;

class DotWriter {
 public:
  DotWriter(const Graph& graph, const Region& region, const DotShape& shape)
      : graph_(graph),
        region_(region),
        shape_(shape),
        product_(region.products[0]),
        problem_(graph, product_),
        rows_(dot_rows(graph, product_)),
        packed_(packed_weights(graph, product_)),
        emitter_(graph, region),
        source_(emitter_.source()) {}

  Routine write() {
    const int64_t items = ceil_div(problem_.columns(), shape_.columns);
    first_column_ = source_.variable("item", items) * shape_.columns;
    const Index lane = source_.variable("lane", shape_.lanes);
    for (int total = 0; total < rows_ * shape_.columns; ++total) {
      source_.line("TOTAL {} = 0;", totals_.emplace_back(source_.fresh_name("total")));
    }
    // A GPU needs about eight loads in flight in each lane to keep its memory busy.
    const int unrolled = shape_.lanes == 1 ? 1 : std::max((packed_ ? 16 : 8) / shape_.columns / rows_, 1);
    source_.line("#pragma unroll {}", unrolled);
    emitter_.repeat(ceil_div(problem_.depth(), int64_t{shape_.steps} * shape_.lanes), 0,
                    [&](const Index& turn) { add_steps((turn * shape_.lanes + lane) * shape_.steps); });
    gather_totals();
    store();

    Routine routine{snippet_with_operands(graph_, region_), items, shape_.lanes, emitter_.accesses()};
    Snippet& snippet = routine.snippet;
    snippet.definitions["INDEX"] = source_.index_type();
    snippet.definitions["TOTAL"] = shape_.lanes == 1 ? "float8" : "float";
    snippet.define("HAS_VECTOR_TOTALS", shape_.lanes == 1 ? 1 : 0);
    snippet.define("LANES", shape_.lanes);
    if (shares_through_memory()) snippet.define("SCRATCH", std::ssize(totals_) * (shape_.lanes + 1));
    snippet.text =
        fmt::format("{}\nINLINE void OWN(item)(INDEX item, uint lane, __local float* scratch, PARAMETERS) {{\n{}}}\n",
                    kDotsSource, source_.text());
    return routine;
  }

 private:
  bool shares_through_memory() const { return shape_.lanes > 1 && shape_.exchange == Exchange::LocalMemory; }
  std::string& total(int row, int column) { return totals_[row * shape_.columns + column]; }

  /// The bound on a step, put so that it is the same for all of a lane's steps where it can be.
  Bound inside_depth(const Index& step) const {
    const int64_t depth = problem_.depth();
    const int64_t unit = depth % shape_.steps == 0 ? shape_.steps : depth % kRun == 0 ? kRun : 1;
    return {step / unit, depth / unit};
  }

  Points left_points(int row, const Index& first) const {
    Points points;
    for (int step = 0; step < shape_.steps; ++step) {
      points.push_back({problem_.factors(problem_.result(0, row, 0), first + step).left,
                        conjunction({{row, problem_.rows()}, inside_depth(first + step)}, {})});
    }
    return points;
  }

  /// Every `stride`-th of a lane's steps. Past the last column it reads that one again, which needs no guard.
  Points right_points(int column, const Index& first, int stride) const {
    const Index place = min(first_column_ + column, Index(problem_.columns() - 1));
    Points points;
    for (int step = 0; step < shape_.steps; step += stride) {
      points.push_back({{first + step, place}, conjunction({inside_depth(first + step)}, {})});
    }
    return points;
  }

  Names vectors_of(const Names& floats) {
    Names vectors;
    for (size_t first = 0; first < floats.size(); first += kRun) {
      const std::span run = std::span(floats).subspan(first, kRun);
      vectors.push_back(source_.define("float8", fmt::format("(float8)({})", fmt::join(run, ", "))));
    }
    return vectors;
  }

  /// The zero point or the scale of a lane's steps.
  std::string parameter(ValueId value, int column, const Index& first) {
    Points points = right_points(column, first, shape_.steps);
    points[0].position = broadcast_position(points[0].position, graph_[value].shape);
    return emitter_.values(value, points)[0];
  }

  bool has_whole_zero_points() const {
    const Node& node = graph_[packed_->zero_points];
    if (!node.is_literal()) return node.is(Function::Cast) && is_byte(graph_[node.inputs[0]].type);
    const double number = to_double(node.as<Constant>()->tensor.at(0));
    return number == std::round(number) && std::fabs(number) < 256;
  }

  /// The weights of one column, before any scale.
  Names right_vectors(int column, const Index& first) {
    if (!packed_)
      return vectors_of(emitter_.values_or_zero(graph_[product_].inputs[1], right_points(column, first, 1)));
    const std::string zero_point = parameter(packed_->zero_points, column, first);
    Names vectors;
    for (const std::string& word : emitter_.values(packed_->words, right_points(column, first, kRun))) {
      vectors.push_back(source_.define(
          "float8", has_whole_zero_points() ? fmt::format("OWN(centred_codes)({}, {})", word, zero_point)
                                            : fmt::format("OWN(centred_codes)({}, 0) - {}", word, zero_point)));
    }
    return vectors;
  }

  void add_steps(const Index& first) {
    std::vector<Names> lefts(rows_);
    for (int row = 0; row < rows_; ++row) {
      lefts[row] = vectors_of(emitter_.values_or_zero(graph_[product_].inputs[0], left_points(row, first)));
    }
    for (int column = 0; column < shape_.columns; ++column) {
      const Names rights = right_vectors(column, first);
      const std::string scale = packed_ ? parameter(packed_->scales, column, first) : "";
      for (int row = 0; row < rows_; ++row) {
        // Adding to -0 changes nothing, so the compiler may drop it.
        std::string sum = packed_ ? "-0.0f" : total(row, column);
        for (size_t run = 0; run < rights.size(); ++run) {
          sum = fmt::format("OWN(add_products)({}, {}, {})", sum, lefts[row][run], rights[run]);
        }
        source_.line("{} {};", total(row, column), packed_ ? fmt::format("+= {} * {}", scale, sum) : "= " + sum);
      }
    }
  }

  /// Leaves the sums over all lanes in lane 0, added in a fixed order.
  void gather_totals() {
    if (shape_.lanes == 1) {
      for (std::string& total : totals_) total = source_.define("float", fmt::format("OWN(sum)({})", total));
    } else if (shape_.exchange == Exchange::Shuffles) {
      source_.line("#pragma unroll");
      source_.open("for (uint distance = LANES / 2; distance > 0; distance /= 2)");
      for (const std::string& total : totals_) source_.line("{0} += shuffle_xor({0}, distance);", total);
      source_.close();
    } else {
      for (int which = 0; const std::string& total : totals_) {
        source_.line("scratch[{} * (LANES + 1) + lane] = {};", which++, total);
      }
      source_.line("OWN(add_up_lanes)(scratch, lane, {});", totals_.size());
      for (int which = 0; std::string & total : totals_) {
        total = source_.define("float", fmt::format("scratch[{} * (LANES + 1)]", which++));
      }
    }
  }

  void store() {
    Points points;
    for (int row = 0; row < rows_; ++row) {
      for (int column = 0; column < shape_.columns; ++column) {
        const Index place = first_column_ + column;
        const Condition inside{{row, problem_.rows()}, {place, problem_.columns()}};
        points.push_back({problem_.result(0, row, place), conjunction(inside, {})});
        emitter_.bind(product_, points.back().position, total(row, column));
      }
    }
    source_.open("if (lane == 0)");
    emitter_.store(points);
    source_.close();
  }

  const Graph& graph_;
  const Region& region_;
  DotShape shape_;
  ValueId product_;
  Contraction problem_;
  int rows_;
  std::optional<PackedWeights> packed_;
  Emitter emitter_;
  SourceWriter& source_;
  Index first_column_;
  Names totals_;
};

}  // namespace

bool is_linear_layer(const Graph& graph, ValueId product) {
  const Node& node = graph[product];
  const Node& weights = graph[node.inputs[1]];
  return node.is<MatMul>() && is_float(node.type) && weights.is_constant && weights.rank() == 2;
}

bool has_few_rows(const Graph& graph, ValueId product) {
  if (!is_linear_layer(graph, product)) return false;
  const Contraction problem(graph, product);
  // Only packed weights are worth a plan for each few rows.
  if (problem.rows().is_open() && !packed_weights(graph, product)) return false;
  return problem.rows() > 0 && problem.rows() <= kMostDotRows && problem.columns() > 0;
}

bool suits_dots(const Graph& graph, const Region& region) {
  return has_product_functions(graph, region) && has_few_rows(graph, region.products[0]);
}

int dot_rows(const Graph& graph, ValueId product) {
  const Extent rows = Contraction(graph, product).rows();
  int held = 1;
  // Open sizes share a kernel for each power of two.
  while (held < rows) held = rows.is_open() ? 2 * held : held + 1;
  return held;
}

bool has_blocks_of(const Graph& graph, ValueId product, int steps) {
  const PackedWeights packed = packed_weights(graph, product).value();
  const Contraction problem(graph, product);
  const Index step = Index::variable(0, ceil_div(problem.depth(), steps)) * steps + Index::variable(1, steps);
  return std::ranges::all_of(std::array{packed.zero_points, packed.scales}, [&](ValueId value) {
    const Coordinates position{step, Index::variable(2, problem.columns())};
    const Place source = source_of(graph, {value, broadcast_position(position, graph[value].shape)});
    return std::ranges::none_of(source.position, [](const Index& index) { return index.depends_on(1); });
  });
}

std::optional<Storage> weights_for_dots(const Graph& graph, ValueId product) {
  const ValueId weights = graph[product].inputs[1];
  const Storage wanted{weights_by_step(graph, product, kRun).type, Layout::innermost(2, 0, kRun)};
  const Coordinates position = coordinates_of(graph[weights].shape);
  const std::optional<Element> element = stored_element(graph, weights, position);
  const bool is_ready = element && graph[element->value].storage.type == wanted.type &&
                        element->offset == wanted.layout.offset(graph[weights].shape, position);
  return is_ready ? std::nullopt : std::optional(wanted);
}

Routine dot_routine(const Graph& graph, const Region& region, const DotShape& shape) {
  return DotWriter(graph, region, shape).write();
}

}  // namespace infer
