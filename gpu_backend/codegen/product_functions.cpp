#include "gpu_backend/codegen/product_functions.hpp"

#include <fmt/format.h>

#include "embedded/multiply_add.hpp"
#include "gpu_backend/codegen/emitter.hpp"
#include "gpu_backend/codegen/scalar.hpp"
#include "graph/analysis/contraction.hpp"

namespace infer {
namespace {

constexpr int kBytesInWord = 4;

bool has_bytes(const Graph& graph, ValueId product) { return is_byte(graph[graph[product].inputs[0]].type); }

bool is_stored_as_halves(const Graph& graph, ValueId value) {
  while (!graph[value].is_stored && graph[value].is<View>()) value = graph[value].inputs[0];
  return graph[value].is_stored && graph[value].storage.type == DataType::F16;
}

/// Writes one of the three functions. Each takes a batch, one index that counts elements and one that counts vectors.
class FunctionWriter {
 public:
  FunctionWriter(const Graph& graph, const Region& region, Extent batches) : graph_(graph), emitter_(graph, region) {
    batch_ = parameter("batch", batches);
  }

  Emitter& emitter() { return emitter_; }
  const Index& batch() const { return batch_; }

  Index parameter(const std::string& name, Extent extent) {
    parameters_ += fmt::format("INDEX {}, ", name);
    return emitter_.source().variable(name, extent);
  }

  std::string load(std::string_view name, ValueId operand, const Points& points, int packed,
                   const ProductVectors& vectors) {
    const bool is_narrowed = vectors.keeps_halves || vectors.makes_halves;
    Names names = emitter_.values_or_zero(operand, points);
    if (is_narrowed && !is_stored_as_halves(graph_, operand)) emitter_.source().line("{}", overflow_check(names));
    if (packed > 1) {
      emitter_.source().line("return as_uint4(({}16)({}));", memory_type(graph_[operand].type), fmt::join(names, ", "));
    } else if (vectors.keeps_halves) {
      emitter_.source().line("return convert_half{0}((float{0})({1}));", names.size(), fmt::join(names, ", "));
    } else {
      emitter_.source().line("return (FACTORS({}))({});", names.size(), fmt::join(names, ", "));
    }
    return finish(fmt::format("FACTORS({}) OWN({})", names.size() / packed, name), "");
  }

  std::string finish(std::string_view declaration, std::string_view more_parameters) {
    return fmt::format("INLINE {}({}{}PARAMETERS) {{\n{}}}\n\n", declaration, parameters_, more_parameters,
                       emitter_.source().text());
  }

 private:
  const Graph& graph_;
  Emitter emitter_;
  std::string parameters_;
  Index batch_;
};

/// The bound on `index`, put so that all the elements of an aligned vector have the same one where they can.
Bound below(const Index& index, Extent extent, int width) {
  return surely_multiple(extent, width) ? Bound{index / width, extent / width} : Bound{index, extent};
}

}  // namespace

Snippet product_functions(const Graph& graph, const Region& region, const ProductVectors& vectors) {
  const ValueId product = region.products[0];
  const Contraction problem(graph, product);
  const Extent rows = round_up(problem.rows(), vectors.most_rows);
  const Extent columns = round_up(problem.columns(), vectors.most_columns);
  const auto [left, right] = std::pair(graph[product].inputs[0], graph[product].inputs[1]);
  const int packed = has_bytes(graph, product) && vectors.packs_bytes ? kBytesInWord : 1;
  const Extent depth = round_up(ceil_div(problem.depth(), packed), vectors.most_steps);
  Snippet snippet = snippet_with_operands(graph, region);
  snippet.define_size("BATCHES", problem.batches());
  snippet.define_size("ROWS", problem.rows());
  snippet.define_size("COLUMNS", problem.columns());
  snippet.define_size("DEPTH", ceil_div(problem.depth(), packed));
  snippet.define("HAS_BYTES", has_bytes(graph, product) ? 1 : 0);
  snippet.definitions["FACTORS(width)"] = packed > 1                  ? "uint##width"
                                          : has_bytes(graph, product) ? "short##width"
                                                                      : "float##width";
  if (vectors.keeps_halves) {
    snippet.definitions["FACTORS(width)"] = "half##width";
    snippet.define("HAS_HALF_FACTORS", 1);
  }
  snippet.definitions["SUMS(width)"] = fmt::format("{}##width", compute_type(graph[product].type));
  if (packed > 1) {
    snippet.definitions["LEFT_BYTES"] = fmt::format("as_{}4", memory_type(graph[left].type));
    snippet.definitions["RIGHT_BYTES"] = fmt::format("as_{}4", memory_type(graph[right].type));
    snippet.definitions["DP4A"] =
        fmt::format(R"("dp4a.{}32.{}32")", ptx_sign(graph[left].type), ptx_sign(graph[right].type));
  }
  snippet.text += kMultiplyAddSource;

  {
    FunctionWriter writer(graph, region, problem.batches());
    const Index row = writer.parameter("row", rows);
    const int steps = vectors.steps * packed;
    const Index first = writer.parameter("steps", depth / vectors.steps) * steps;
    Points points;
    for (int lane = 0; lane < steps; ++lane) {
      const Contraction::Factors factors = problem.factors(problem.result(writer.batch(), row, 0), first + lane);
      const Condition inside{{row, problem.rows()}, below(first + lane, problem.depth(), steps)};
      points.push_back({factors.left, conjunction(inside, factors.condition)});
    }
    snippet.text += writer.load("load_left", left, points, packed, vectors);
    snippet.definitions["INDEX"] = writer.emitter().source().index_type();
  }
  {
    FunctionWriter writer(graph, region, problem.batches());
    const Index first_step = writer.parameter("step", depth) * packed;
    const Index first = writer.parameter("columns", columns / vectors.columns) * vectors.columns;
    Points points;
    for (int lane = 0; lane < vectors.columns * packed; ++lane) {
      const Index step = first_step + lane % packed;
      const Index column = first + lane / packed;
      const Condition inside{below(step, problem.depth(), packed), below(column, problem.columns(), vectors.columns)};
      points.push_back(
          {problem.factors(problem.result(writer.batch(), 0, column), step).right, conjunction(inside, {})});
    }
    snippet.text += writer.load("load_right", right, points, packed, vectors);
  }
  {
    FunctionWriter writer(graph, region, problem.batches());
    const Index row = writer.parameter("row", rows);
    const Index first = writer.parameter("columns", columns / vectors.results) * vectors.results;
    Points points;
    for (int lane = 0; lane < vectors.results; ++lane) {
      const Condition inside{{row, problem.rows()}, below(first + lane, problem.columns(), vectors.results)};
      points.push_back({problem.result(writer.batch(), row, first + lane), conjunction(inside, {})});
      writer.emitter().bind(product, points.back().position, fmt::format("sums.s{:x}", lane));
    }
    writer.emitter().store(points);
    snippet.text += writer.finish("void OWN(store_results)", fmt::format("SUMS({}) sums, ", vectors.results));
  }
  return snippet;
}

bool has_product_functions(const Graph& graph, const Region& region) {
  if (region.products.size() != 1) return false;
  const ValueId product = region.products[0];
  return (has_bytes(graph, product) || compute_type(graph[product].type) == "float") &&
         Contraction(graph, product).depth() > 0;
}

Extent packed_depth(const Graph& graph, ValueId product) {
  return ceil_div(Contraction(graph, product).depth(), has_bytes(graph, product) ? kBytesInWord : 1);
}

Storage weights_by_panel(const Graph& graph, ValueId product, int64_t columns, int64_t steps) {
  const Node& node = graph[product];
  const int rank = graph[node.inputs[1]].rank();
  const int column_axis = node.is<Conv>() ? 0 : rank - 1;
  const int step_axis = node.is<Conv>() ? 1 : rank - 2;
  std::vector<Layout::Level> levels;
  for (int axis = 0; node.is<MatMul>() && axis < rank - 2; ++axis) levels.push_back({axis});
  levels.push_back({column_axis});
  for (int axis = 2; node.is<Conv>() && axis < rank; ++axis) levels.push_back({axis});
  // A CPU streams a panel in the order of the sum. Packed, a block of steps keeps its window together.
  levels.insert(steps > 1 && node.is<Conv>() ? levels.begin() + 1 : levels.end(), {step_axis});
  levels.push_back({column_axis, columns});
  if (steps > 1) levels.push_back({step_axis, steps});
  return {weights_by_step(graph, product, columns).type, Layout(levels)};
}

Storage weights_for_loads(const Graph& graph, ValueId product, int64_t columns) {
  return has_bytes(graph, product) ? weights_by_panel(graph, product, 16, kBytesInWord)
                                   : weights_by_step(graph, product, columns);
}

Storage weights_by_step(const Graph& graph, ValueId product, int64_t alignment) {
  const Node& node = graph[product];
  const int rank = graph[node.inputs[1]].rank();
  const DataType own = graph[node.inputs[1]].type;
  const DataType type = own == DataType::F32 && node.precision == Precision::F16 ? DataType::F16 : own;
  if (node.is<MatMul>()) return {type, Layout::innermost(rank, rank - 1, alignment)};
  std::vector<Layout::Level> levels;
  for (int axis = 2; axis < rank; ++axis) levels.push_back({axis});
  levels.insert(levels.end(), {{1}, {0}, {0, alignment}});
  return {type, Layout(levels)};
}

}  // namespace infer
