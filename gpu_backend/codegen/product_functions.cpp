#include "gpu_backend/codegen/product_functions.hpp"

#include <fmt/format.h>

#include "gpu_backend/codegen/emitter.hpp"
#include "graph/analysis/contraction.hpp"

namespace infer {
namespace {

/// Writes one of the three functions. Each takes a batch, one index that counts elements and one that counts vectors.
class FunctionWriter {
 public:
  FunctionWriter(const Graph& graph, const Region& region, int64_t batches) : emitter_(graph, region) {
    batch_ = parameter("batch", batches);
  }

  Emitter& emitter() { return emitter_; }
  const Index& batch() const { return batch_; }

  Index parameter(const std::string& name, int64_t extent) {
    parameters_ += fmt::format("INDEX {}, ", name);
    return emitter_.source().variable(name, extent);
  }

  std::string load(std::string_view name, ValueId operand, const Points& points) {
    const Names names = emitter_.values_or_zero(operand, points);
    emitter_.source().line("return (float{})({});", names.size(), fmt::join(names, ", "));
    return finish(fmt::format("float{} OWN({})", names.size(), name), "");
  }

  std::string finish(std::string_view declaration, std::string_view more_parameters) {
    return fmt::format("INLINE {}({}{}PARAMETERS) {{\n{}}}\n\n", declaration, parameters_, more_parameters,
                       emitter_.source().text());
  }

 private:
  Emitter emitter_;
  std::string parameters_;
  Index batch_;
};

/// The bound on `index`, put so that all the elements of an aligned vector have the same one where they can.
Bound below(const Index& index, int64_t extent, int width) {
  return extent % width == 0 ? Bound{index / width, extent / width} : Bound{index, extent};
}

}  // namespace

Snippet product_functions(const Graph& graph, const Region& region, const ProductVectors& vectors) {
  const ValueId product = region.products[0];
  const Contraction problem(graph, product);
  const int64_t rows = round_up(problem.rows(), vectors.most_rows);
  const int64_t columns = round_up(problem.columns(), vectors.most_columns);
  const int64_t depth = round_up(problem.depth(), vectors.most_steps);
  Snippet snippet = snippet_with_operands(graph, region);
  snippet.define("BATCHES", problem.batches());
  snippet.define("ROWS", problem.rows());
  snippet.define("COLUMNS", problem.columns());
  snippet.define("DEPTH", problem.depth());

  {
    FunctionWriter writer(graph, region, problem.batches());
    const Index row = writer.parameter("row", rows);
    const Index first = writer.parameter("steps", depth / vectors.steps) * vectors.steps;
    Points points;
    for (int lane = 0; lane < vectors.steps; ++lane) {
      const Contraction::Factors factors = problem.factors(problem.result(writer.batch(), row, 0), first + lane);
      const Condition inside{{row, problem.rows()}, below(first + lane, problem.depth(), vectors.steps)};
      points.push_back({factors.left, conjunction(inside, factors.condition)});
    }
    snippet.text += writer.load("load_left", graph[product].inputs[0], points);
    snippet.definitions["INDEX"] = writer.emitter().source().index_type();
  }
  {
    FunctionWriter writer(graph, region, problem.batches());
    const Index step = writer.parameter("step", depth);
    const Index first = writer.parameter("columns", columns / vectors.columns) * vectors.columns;
    Points points;
    for (int lane = 0; lane < vectors.columns; ++lane) {
      const Condition inside{{step, problem.depth()}, below(first + lane, problem.columns(), vectors.columns)};
      points.push_back(
          {problem.factors(problem.result(writer.batch(), 0, first + lane), step).right, conjunction(inside, {})});
    }
    snippet.text += writer.load("load_right", graph[product].inputs[1], points);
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
    snippet.text += writer.finish("void OWN(store_results)", fmt::format("float{} sums, ", vectors.results));
  }
  return snippet;
}

Storage weights_by_step(const Graph& graph, ValueId product, int64_t alignment) {
  const Node& node = graph[product];
  const int rank = graph[node.inputs[1]].rank();
  const DataType type = node.type == DataType::F32 && node.precision == Precision::F16 ? DataType::F16 : node.type;
  if (node.is<MatMul>()) return {type, Layout::innermost(rank, rank - 1, alignment)};
  std::vector<Layout::Level> levels;
  for (int axis = 2; axis < rank; ++axis) levels.push_back({axis});
  levels.insert(levels.end(), {{1}, {0}, {0, alignment}});
  return {type, Layout(levels)};
}

}  // namespace infer
