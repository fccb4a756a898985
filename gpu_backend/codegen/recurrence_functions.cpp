#include "gpu_backend/codegen/recurrence_functions.hpp"

#include <fmt/format.h>

#include <array>
#include <functional>

#include "embedded/recurrent_cell.hpp"
#include "gpu_backend/codegen/scalar.hpp"

namespace infer {
namespace {

class CellWriter {
 public:
  using Variables = std::vector<std::pair<std::string, Extent>>;
  /// Writes a function's statements, and returns its result.
  using Body = std::function<std::string(Emitter&, const Coordinates&)>;

  CellWriter(const Graph& graph, const Region& region)
      : graph_(graph), region_(region), snippet_(snippet_with_operands(graph, region)) {}

  void add(std::string_view type, std::string_view name, const Variables& variables, const Body& body,
           std::string parameters = "") {
    Emitter emitter(graph_, region_);
    Coordinates indices;
    for (const auto& [variable, extent] : variables) {
      indices.push_back(emitter.source().variable(variable, extent));
      parameters += fmt::format("INDEX {}, ", variable);
    }
    const std::string result = body(emitter, indices);
    snippet_.definitions["INDEX"] = emitter.source().index_type();
    snippet_.text += fmt::format("INLINE {} OWN({})({}PARAMETERS) {{\n{}  return {};\n}}\n", type, name, parameters,
                                 emitter.source().text(), result);
  }

  /// A function that reads an operand. Two of its variables may be the digits of its last coordinate.
  void add_reader(std::string_view type, std::string_view name, size_t operand, const Variables& variables) {
    const ValueId value = graph_[region_.root].inputs[operand];
    add(type, name, variables, [&](Emitter& emitter, Coordinates position) {
      if (std::ssize(position) > graph_[value].rank()) {
        position.end()[-2] = position.end()[-2] * variables.back().second + position.back();
        position.pop_back();
      }
      return emitter.values(value, {{position}})[0];
    });
  }

  Snippet finish() && { return std::move(snippet_); }

 private:
  const Graph& graph_;
  const Region& region_;
  Snippet snippet_;
};

}  // namespace

Snippet recurrence_functions(const Graph& graph, const Region& region, FunctionAccuracy accuracy) {
  const Node& root = graph[region.root];
  const Recurrence& recurrence = *root.as<Recurrence>();
  const std::pair<std::string, Extent> sample{"sample", root.shape[1]};
  const std::pair<std::string, Extent> direction{"direction", root.shape[2]};
  const std::pair<std::string, Extent> unit{"unit", root.shape[3]};
  const std::pair<std::string, Extent> gate{"gate", recurrence.gates};
  const CellWriter::Variables place{{"row", root.shape[0]}, sample, direction, unit};

  CellWriter writer(graph, region);
  writer.add_reader("float", "gate", 0, {{"time", graph[root.inputs[0]].shape[0]}, sample, direction, gate, unit});
  writer.add_reader("float", "weight", 1, {direction, {"depth", unit.second}, gate, unit});
  writer.add_reader("float", "first_state", 2, {{"state", recurrence.states()}, sample, direction, unit});
  writer.add_reader("float", "bias", 3, {direction, unit});
  writer.add_reader("long", "length", 4, {sample});
  writer.add("INDEX", "offset", place,
             [&](Emitter& emitter, const Coordinates& at) { return emitter.source().format(root.offset(at)); });
  writer.add("float", "load", place, [&](Emitter& emitter, const Coordinates& at) {
    return load_expression(root.storage.type, 1, fmt::format("out + ({})", emitter.source().format(root.offset(at))));
  });
  const auto store = [&](Emitter& emitter, const Coordinates& at) {
    emitter.bind(region.root, at, "value");
    emitter.store({{at}});
    return "";
  };
  writer.add("void", "store", place, store, "float value, ");

  Snippet snippet = std::move(writer).finish();
  snippet.define("HIDDEN", unit.second);
  snippet.define("GATES", recurrence.gates);
  snippet.define("STATES", recurrence.states());
  snippet.define("IS_REVERSED", recurrence.is_reversed ? 1 : 0);
  const auto exactly = [](Function function) {
    return call(function, DataType::F32, DataType::F32, std::array<std::string, 1>{"(x)"});
  };
  const bool is_exact = accuracy == FunctionAccuracy::Full;
  snippet.definitions["SIGMOID(x)"] = is_exact ? exactly(Function::Sigmoid) : "approximate_sigmoid(x)";
  snippet.definitions["TANH(x)"] = is_exact ? exactly(Function::Tanh) : "(2 * approximate_sigmoid(2 * (x)) - 1)";
  snippet.text += kRecurrentCellSource;
  return snippet;
}

}  // namespace infer
