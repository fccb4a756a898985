#include "engine/staged_import.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "engine/stage_graph.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

/// Up to here, a loop loads quickly enough to be written out, and then runs without the host.
constexpr int64_t kMostUnrolledSteps = 128;

/// Whether a graph only works out a few numbers, such as a shape or a condition, which is not worth a kernel.
bool is_bookkeeping(const Graph& graph) {
  const auto is_small = [&](ValueId value) {
    return !graph[value].shape.is_open() && element_count(graph[value].shape) <= kFewNumbers;
  };
  for (ValueId value = 0; value < graph.size(); ++value) {
    if (!graph[value].is<Input>() && !(is_small(value) && std::ranges::all_of(graph[value].inputs, is_small)))
      return false;
  }
  return true;
}

std::vector<Port> ports_for(const std::vector<Value>& values) {
  std::vector<Port> ports;
  for (const Value& value : values) ports.push_back({"", value.id()});
  return ports;
}

/// Cuts a stage wherever the importer needs a result, and has the run compute it.
class StagedImport : public Staging {
 public:
  StagedImport(StageRun& run, const StageRecipe& recipe)
      : run_(run), recipe_(recipe), fixes_sizes_(recipe.fixes_sizes) {}

  ~StagedImport() override {
    if (symbols_) symbols_->freeze();
  }

  void finish() {
    const Graph graph = recipe_.import(*this, input_shapes());
    advance(graph, {Cut::Kind::Last, graph.outputs}, {});
  }

  Graph whole_graph() {
    is_for_whole_graph_ = fixes_sizes_ = true;
    Graph graph = recipe_.import(*this, input_shapes());
    for (; graph.inputs.size() > run_.inputs().size(); graph.inputs.pop_back()) {
      const ValueId result = graph.inputs.back().value;
      graph[result].operation = Constant{to_host(run_.tensors()[slots_.at(result)])};
      graph[result].is_constant = true;
    }
    return without_dead_nodes(std::move(graph));
  }

  Tensor read(Value value, const std::vector<ValueId>& live) override {
    refuse_state({value});
    const size_t place = advance(value.builder().graph(), {Cut::Kind::Decision, ports_for({value})}, live);
    return to_host(run_.tensors()[run_.start_of(place)]);
  }

  Extents read_sizes(Value value, const std::vector<ValueId>& live) override {
    refuse_state({value});
    advance(value.builder().graph(), {Cut::Kind::Sizes, ports_for({value})}, live);
    Extents numbers(static_cast<size_t>(value.size()));
    for (Extent& number : numbers) {
      const Extents sign_and_magnitude = next_symbols(2);
      number = sign_and_magnitude[0] * sign_and_magnitude[1];
    }
    return numbers;
  }

  std::vector<Value> compute(const std::vector<Value>& operands, const HostStep& step,
                             const std::vector<ValueId>& live) override {
    refuse_state(operands);
    Builder& builder = operands.at(0).builder();
    const size_t place = advance(builder.graph(), {Cut::Kind::OnHost, ports_for(operands), step}, live);
    const size_t end = run_.start_of(place + 1);
    std::vector<Value> results;
    for (size_t slot = run_.start_of(place) + run_.path()[place]->outputs.size(); slot < end; ++slot) {
      results.push_back(input_for(builder, slot, next_symbols(shape_of(run_.tensors()[slot]).size())));
    }
    return results;
  }

  bool should_unroll(Extent steps) const override {
    return is_for_whole_graph_ || !state_.empty() || (!steps.is_open() && steps <= kMostUnrolledSteps);
  }

  std::optional<std::vector<Value>> repeat(const Repetition& repetition, int64_t most_rounds,
                                           const std::vector<ValueId>& live) override {
    Builder& builder = repetition.state.at(0).builder();
    for (const Value& start : repetition.state) state_.push_back(builder.input("", start.type(), start.shape()));
    const std::optional<std::vector<Value>> results = import_round(repetition);
    const std::vector<Value> state = std::exchange(state_, {});
    if (!results) return std::nullopt;

    // One stage computes all that the rounds start from, and the next is a round.
    const Graph& graph = builder.graph();
    std::vector<Port> missing = ports_for(repetition.state);
    for (const ValueId value : read_from_before(graph, ports_for(*results), state[0].id()))
      missing.push_back({"", value});
    advance_to_know(graph, missing, live);
    Cut cut{.kind = Cut::Kind::Rounds,
            .wanted = ports_for(*results),
            .rounds = Rounds{repetition.rounds, most_rounds, repetition.has_condition}};
    for (size_t which = 0; which < state.size(); ++which) {
      cut.rounds->state.push_back(state[which].id());
      slots_[state[which].id()] = slots_.at(repetition.state[which].id());
    }
    std::vector<Value> outputs;
    for (size_t slot = run_.start_of(advance(graph, cut, {})); const Value& result : *results) {
      Extents shape = result.shape();
      if (outputs.size() >= state.size()) {
        shape[0] = repetition.has_condition ? next_symbols(1)[0] : shape[0] * repetition.rounds;
      }
      outputs.push_back(input_for(builder, slot++, shape));
    }
    return outputs;
  }

  Extent reopened(Extent extent) override {
    reopened_.push_back(extent);
    if (symbols_->size() == run_.values().size()) run_.reopen(extent);
    return next_symbols(1)[0];
  }

  std::vector<Value> reopened(const std::vector<Value>& values, const std::vector<Value>& earlier,
                              const std::vector<ValueId>& live) override {
    std::vector<Value> changing = values;
    std::erase_if(changing, [](Value value) { return value.node().is_constant; });
    advance_to_know(values.at(0).builder().graph(), ports_for(changing), live);
    std::vector<Value> results = values;
    for (size_t which = 0; which < values.size(); ++which) {
      Extents shape = values[which].shape();
      if (values[which].node().is_constant || surely_same_shape(shape, earlier[which].shape())) continue;
      for (int axis = 0; Extent & extent : shape) {
        if (!surely_equal(extent, earlier[which].extent(axis++))) extent = reopened(extent);
      }
      results[which] = input_for(values[which].builder(), slots_.at(values[which].id()), shape);
    }
    return results;
  }

 private:
  std::optional<std::vector<Value>> import_round(const Repetition& repetition) {
    const auto is_alike = [](Value next, Value last) {
      return next.type() == last.type() && next.shape() == last.shape();
    };
    try {
      std::vector<Value> results = repetition.round(state_);
      if (std::ranges::equal(std::span(results).first(state_.size()), state_, is_alike)) return results;
    } catch (const ModelError&) {  // NOLINT(bugprone-empty-catch): a true fault comes back when the loop is unrolled.
    }
    return std::nullopt;
  }

  /// No stage can compute what depends on a round's state, which has no one value.
  void refuse_state(const std::vector<Value>& values) const {
    if (state_.empty()) return;
    const auto is_state = [&](ValueId value) { return std::ranges::count(state_, value, &Value::id) != 0; };
    for (const Value& value : values) {
      if (std::ranges::any_of(ancestors(value.builder().graph(), {value.id()}), is_state)) {
        throw ModelError("it depends on the state of a loop");
      }
    }
  }

  void advance_to_know(const Graph& graph, std::vector<Port> wanted, const std::vector<ValueId>& live) {
    take_inputs(graph);
    std::erase_if(wanted, [&](const Port& port) { return slots_.contains(port.value); });
    if (!wanted.empty()) advance(graph, {Cut::Kind::Pause, wanted}, live);
  }

  void take_inputs(const Graph& graph) {
    for (size_t slot = 0; slot < run_.inputs().size(); ++slot) slots_.try_emplace(graph.inputs.at(slot).value, slot);
  }

  /// The next few symbols, whose values are known by now.
  Extents next_symbols(size_t count, bool are_open = true) {
    Extents extents(count);
    for (Extent& extent : extents) {
      const int64_t value = run_.values().at(symbols_->size());
      extent = are_open && !fixes_sizes_ ? symbols_->add(value) : symbols_->add_fixed(value);
    }
    return extents;
  }

  /// Starts the import's symbols. Axes of one name share theirs, unless the inputs say otherwise.
  std::vector<Extents> input_shapes() {
    symbols_ = std::make_shared<Symbols>();
    std::map<std::string, Extent> named;
    std::vector<Extents> shapes;
    for (const auto& [name, tensor] : run_.inputs()) {
      const size_t rank = shape_of(tensor).size();
      std::vector<Dimension> dimensions = recipe_.dimensions(name).value_or(std::vector<Dimension>());
      if (dimensions.size() != rank) dimensions.assign(rank, {});
      Extents& shape = shapes.emplace_back();
      for (const Dimension& dimension : dimensions) {
        const Extent own = next_symbols(1, !dimension.extent)[0];
        const bool may_share = own.is_open() && !dimension.name.empty();
        const Extent first = may_share ? named.try_emplace(dimension.name, own).first->second : own;
        shape.push_back(first == own ? first : own);
      }
    }
    return shapes;
  }

  /// A new input of the graph, for one of the run's tensors.
  Value input_for(Builder& builder, size_t slot, const Extents& shape) {
    const Value input = builder.input("", type_of(run_.tensors()[slot]), shape);
    slots_[input.id()] = slot;
    return input;
  }

  /// Takes the import past its next stage, which is built and run unless it was replayed, and gives that stage's place.
  size_t advance(const Graph& graph, const Cut& cut, const std::vector<ValueId>& live) {
    take_inputs(graph);
    if (imported_ == run_.path().size()) run_.execute(make_stage(graph, cut, live));
    guards_taken_ = symbols_->guards().size();
    reopened_.clear();
    const size_t place = imported_++;
    for (size_t slot = run_.start_of(place); const ValueId output : run_.path()[place]->outputs)
      slots_[output] = slot++;
    return place;
  }

  /// It must teach the import's symbols nothing, since a later import skips it.
  std::shared_ptr<Stage> make_stage(const Graph& graph, Cut cut, const std::vector<ValueId>& live) const {
    StageGraph part = cut_stage(graph, cut.wanted, live, [&](ValueId value) { return slots_.contains(value); });
    auto stage = std::make_shared<Stage>(Stage{.key = run_.next_key(), .symbols = symbols_, .reopened = reopened_});
    stage->guards.assign(symbols_->guards().begin() + static_cast<ptrdiff_t>(guards_taken_), symbols_->guards().end());
    for (const ValueId input : part.inputs) stage->slots.push_back(slots_.at(input));
    // A round has no outputs of its own: only the rounds together have results.
    if (cut.rounds) {
      cut.rounds->inputs = part.inputs;
    } else {
      stage->outputs = part.outputs;
    }
    stage->is_for_host = cut.kind != Cut::Kind::Last && !cut.rounds && is_bookkeeping(part.graph);
    stage->cut = std::move(cut);
    stage->plans = std::make_unique<StagePlans>(std::move(part.graph), run_.values(), stage->guards);
    return stage;
  }

  StageRun& run_;
  const StageRecipe& recipe_;
  bool fixes_sizes_;
  bool is_for_whole_graph_ = false;
  std::shared_ptr<Symbols> symbols_;
  size_t guards_taken_ = 0;  ///< By the stages so far.
  Extents reopened_;         ///< Since the last of them.
  size_t imported_ = 0;
  std::unordered_map<ValueId, size_t> slots_;
  std::vector<Value> state_;  ///< Stands for any round's, while one is imported.
};

}  // namespace

void finish_by_import(StageRun& run, const StageRecipe& recipe) { StagedImport(run, recipe).finish(); }

Graph import_whole_graph(StageRun& run, const StageRecipe& recipe) { return StagedImport(run, recipe).whole_graph(); }

}  // namespace infer
