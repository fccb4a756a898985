#include "engine/stages.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>

#include "engine/rounds.hpp"
#include "engine/stage_graph.hpp"
#include "gpu_backend/half_overflow.hpp"
#include "graph/analysis/evaluator.hpp"
#include "graph/analysis/open_extents.hpp"
#include "graph/data/strings.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

constexpr size_t kMostPaths = 64;
/// Up to here, a loop loads quickly enough to be written out, and then runs without the host.
constexpr int64_t kMostUnrolledSteps = 128;

constexpr int64_t kFewNumbers = 64;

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

/// The end of a stage, and what happens there.
struct Cut {
  enum class Kind {
    Decision,  ///< The rest depends on the elements of a value.
    Sizes,     ///< Those elements become symbols.
    HostStep,
    Rounds,
    Pause,  ///< Nothing happens: later stages only need what it wants to be known.
    Last,
  };

  Kind kind;
  /// The value that decides, a host step's operands, a round's results, or the model's.
  std::vector<Port> wanted;
  HostStep step;
  std::optional<Rounds> rounds;
};

/// The extents are left to the guards.
std::string form_key(const AnyTensor& tensor) {
  return fmt::format("{} {}\n", name_of(type_of(tensor)), shape_of(tensor).size());
}

std::vector<Tensor> all_to_host(std::span<const AnyTensor> tensors) {
  std::vector<Tensor> fetched;
  std::ranges::transform(tensors, std::back_inserter(fetched), to_host);
  return fetched;
}

std::vector<AnyTensor> all_as_any(const std::vector<Tensor>& tensors) { return {tensors.begin(), tensors.end()}; }

}  // namespace

struct Stages::Stage {
  // What leads here.
  std::string key;                         ///< The forms of the inputs, or what the stage before decided.
  std::shared_ptr<const Symbols> symbols;  ///< The import's.
  Extents reopened;                        ///< The values of the symbols that the import has added on its own.
  std::vector<Guard> guards;               ///< Those that it has left since the stage before.

  std::vector<size_t> slots;  ///< The places of its inputs among a run's tensors.
  std::vector<ValueId> outputs;
  Cut cut;  ///< What it wants are the first outputs.
  bool is_for_host;
  std::unique_ptr<StagePlans> plans;
  std::shared_ptr<const void> strings = StringScope::keep();
};

/// One inference. Its tensors are the inputs, then each stage's outputs and the results of its host step or rounds. Its
/// symbols are every extent of the inputs, and then the sizes that stages find, in that order.
class Stages::Run : public Staging {
 public:
  Run(Stages& stages, const AnyTensors& inputs, const std::vector<std::string>& staying, const Recipe& recipe)
      : stages_(stages),
        recent_(stages.recent()),
        inputs_(inputs),
        staying_(staying),
        recipe_(recipe),
        fixes_sizes_(recipe.fixes_sizes) {
    for (const auto& [name, tensor] : inputs) {
      tensors_.push_back(tensor);
      key_ += name + " " + form_key(tensor);
      std::ranges::copy(shape_of(tensor), std::back_inserter(values_));
    }
  }

  ~Run() override {
    if (symbols_) symbols_->freeze();
  }

  const Path& path() const { return path_; }
  std::vector<StagePlan> take_plans() { return std::move(plans_); }

  AnyTensors finish() {
    if (!replay()) begin_import();
    // Another thread may meanwhile have built the same.
    if (!replay()) {
      const Graph graph = recipe_.import(*this, input_shapes());
      advance(graph, {Cut::Kind::Last, graph.outputs}, {});
    }
    AnyTensors outputs;
    for (size_t slot = starts_.back(); const Port& port : path_.back()->cut.wanted) {
      outputs.push_back({port.name, tensors_[slot++]});
    }
    return outputs;
  }

  Graph whole_graph() {
    is_for_whole_graph_ = fixes_sizes_ = true;
    begin_import();
    Graph graph = recipe_.import(*this, input_shapes());
    for (; graph.inputs.size() > inputs_.size(); graph.inputs.pop_back()) {
      const ValueId result = graph.inputs.back().value;
      graph[result].operation = Constant{to_host(tensors_[slots_.at(result)])};
      graph[result].is_constant = true;
    }
    return without_dead_nodes(std::move(graph));
  }

  Tensor read(Value value, const std::vector<ValueId>& live) override {
    refuse_state({value});
    return to_host(
        tensors_[starts_[advance(value.builder().graph(), {Cut::Kind::Decision, ports_for({value})}, live)]]);
  }

  Extents read_sizes(Value value, const std::vector<ValueId>& live) override {
    refuse_state({value});
    advance(value.builder().graph(), {Cut::Kind::Sizes, ports_for({value})}, live);
    return next_symbols(value.size());
  }

  std::vector<Value> compute(const std::vector<Value>& operands, const HostStep& step,
                             const std::vector<ValueId>& live) override {
    refuse_state(operands);
    Builder& builder = operands.at(0).builder();
    const size_t place = advance(builder.graph(), {Cut::Kind::HostStep, ports_for(operands), step}, live);
    const size_t end = place + 1 < starts_.size() ? starts_[place + 1] : tensors_.size();
    std::vector<Value> results;
    for (size_t slot = starts_[place] + path_[place]->outputs.size(); slot < end; ++slot) {
      results.push_back(input_for(builder, slot, next_symbols(shape_of(tensors_[slot]).size())));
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
    for (size_t slot = starts_[advance(graph, cut, {})]; const Value& result : *results) {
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
    if (symbols_->size() == values_.size()) values_.push_back(extent.at(values_));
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
  /// Runs the stages that recent runs went on with, and says whether that was all.
  bool replay() {
    while (std::shared_ptr<Stage> stage = known_stage()) execute(stage);
    return !path_.empty() && path_.back()->cut.kind == Cut::Kind::Last;
  }

  void begin_import() {
    if (!import_lock_) import_lock_ = std::unique_lock(stages_.import_mutex_);
    recent_ = stages_.recent();
  }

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
    for (size_t slot = 0; slot < inputs_.size(); ++slot) slots_.try_emplace(graph.inputs.at(slot).value, slot);
  }

  /// The next few symbols, whose values are known by now.
  Extents next_symbols(size_t count, bool are_open = true) {
    Extents extents(count);
    for (Extent& extent : extents) {
      const int64_t value = values_.at(symbols_->size());
      extent = are_open && !fixes_sizes_ ? symbols_->add(value) : symbols_->add_fixed(value);
    }
    return extents;
  }

  /// Starts the import's symbols. Axes of one name share theirs, unless the inputs say otherwise.
  std::vector<Extents> input_shapes() {
    symbols_ = std::make_shared<Symbols>();
    std::map<std::string, Extent> named;
    std::vector<Extents> shapes;
    for (const auto& [name, tensor] : inputs_) {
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
    const Value input = builder.input("", type_of(tensors_[slot]), shape);
    slots_[input.id()] = slot;
    return input;
  }

  /// Whether this run's sizes lead to the stage. If so, they include those that it reopens.
  bool is_admitted_by(const Stage& stage) {
    const size_t count = values_.size();
    for (const Extent extent : stage.reopened) values_.push_back(extent.at(values_));
    if (all_hold(stage.guards, values_)) return true;
    values_.resize(count);
    return false;
  }

  /// The stage that a recent run went on with from here.
  std::shared_ptr<Stage> known_stage() {
    const size_t depth = path_.size();
    for (const Path& path : *recent_) {
      const bool is_here = path.size() > depth && (depth == 0 || path[depth - 1] == path_.back());
      if (is_here && path[depth]->key == key_ && is_admitted_by(*path[depth])) return path[depth];
    }
    return nullptr;
  }

  /// Takes the import past its next stage, which is built and run unless it was replayed, and gives that stage's place.
  size_t advance(const Graph& graph, const Cut& cut, const std::vector<ValueId>& live) {
    take_inputs(graph);
    if (imported_ == path_.size()) execute(make_stage(graph, cut, live));
    guards_taken_ = symbols_->guards().size();
    reopened_.clear();
    const size_t place = imported_++;
    for (size_t slot = starts_[place]; const ValueId output : path_[place]->outputs) slots_[output] = slot++;
    return place;
  }

  /// It must teach the import's symbols nothing, since a later import skips it.
  std::shared_ptr<Stage> make_stage(const Graph& graph, Cut cut, const std::vector<ValueId>& live) const {
    StageGraph part = cut_stage(graph, cut.wanted, live, [&](ValueId value) { return slots_.contains(value); });
    auto stage = std::make_shared<Stage>(Stage{.key = key_, .symbols = symbols_, .reopened = reopened_});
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
    stage->plans = std::make_unique<StagePlans>(std::move(part.graph), values_, stage->guards);
    return stage;
  }

  Executable executable_of(const Stage& stage) {
    if (std::optional<Executable> known = stage.plans->find(values_)) return std::move(*known);
    // One thread compiles at a time, and another may meanwhile have made the same plan.
    const std::unique_lock lock =
        import_lock_ ? std::unique_lock<std::mutex>() : std::unique_lock(stages_.import_mutex_);
    if (std::optional<Executable> known = stage.plans->find(values_)) return std::move(*known);
    return stage.plans->add(values_, recipe_.compile, stages_.most_bytes_);
  }

  /// Which of a stage's outputs remain on the device. A few numbers come with the kernels' status, at no cost.
  std::vector<bool> stays_of(const Stage& stage) const {
    const Cut& cut = stage.cut;
    const Graph& graph = stage.plans->graph();
    const size_t for_host = cut.rounds || cut.kind == Cut::Kind::Pause ? 0 : cut.wanted.size();
    std::vector<bool> stays;
    for (const auto& [name, value] : graph.outputs) {
      stays.push_back(cut.kind == Cut::Kind::Last
                          ? std::ranges::count(staying_, name) != 0
                          : stays.size() >= for_host &&
                                element_count(graph[value].shape.evaluated(values_)) > kFewNumbers);
    }
    return stays;
  }

  void execute(const std::shared_ptr<Stage>& stage) {
    path_.push_back(stage);
    std::vector<AnyTensor> inputs;
    for (const size_t slot : stage->slots) inputs.push_back(tensors_[slot]);
    const Cut& cut = stage->cut;
    std::vector<AnyTensor> outputs;
    std::vector<AnyTensor> results;
    if (stage->is_for_host) {
      outputs = all_as_any(evaluate(graph_at(stage->plans->graph(), values_), all_to_host(inputs)));
    } else {
      const Executable& executable = plans_.emplace_back(StagePlan{executable_of(*stage), stage->slots}).executable;
      if (cut.rounds) {
        results = cut.rounds->run(executable, inputs, stays_of(*stage), values_);
      } else {
        outputs = executable.run(inputs, stays_of(*stage));
      }
    }
    if (cut.step) results = all_as_any(cut.step(all_to_host(std::span(outputs).first(cut.wanted.size()))));
    starts_.push_back(tensors_.size());
    tensors_.insert(tensors_.end(), outputs.begin(), outputs.end());
    tensors_.insert(tensors_.end(), results.begin(), results.end());
    take_findings(cut, outputs, results);
  }

  /// Sets the next stage's key, and the values of the symbols that the import adds at this cut.
  void take_findings(const Cut& cut, const std::vector<AnyTensor>& outputs, const std::vector<AnyTensor>& results) {
    key_.clear();
    if (cut.kind == Cut::Kind::Decision) {
      std::ranges::transform(std::get<Tensor>(outputs[0]).bytes(), std::back_inserter(key_), std::to_integer<char>);
    } else if (cut.kind == Cut::Kind::Sizes) {
      std::ranges::copy(std::get<Tensor>(outputs[0]).integers(), std::back_inserter(values_));
    } else if (cut.kind == Cut::Kind::HostStep) {
      for (const AnyTensor& result : results) {
        key_ += form_key(result);
        std::ranges::copy(shape_of(result), std::back_inserter(values_));
      }
    } else if (cut.rounds && cut.rounds->has_condition) {
      for (const AnyTensor& kept : std::span(results).subspan(cut.rounds->state.size())) {
        values_.push_back(shape_of(kept)[0]);
      }
    }
  }

  Stages& stages_;
  std::shared_ptr<const Paths> recent_;
  const AnyTensors& inputs_;
  const std::vector<std::string>& staying_;
  const Recipe& recipe_;
  bool fixes_sizes_;
  std::vector<AnyTensor> tensors_;
  std::vector<int64_t> values_;  ///< Of the symbols.
  Path path_;
  std::vector<StagePlan> plans_;
  std::vector<size_t> starts_;  ///< Where each stage's tensors begin.
  std::string key_;             ///< Of the next stage.

  // While the model is imported.
  std::unique_lock<std::mutex> import_lock_;
  bool is_for_whole_graph_ = false;
  std::shared_ptr<Symbols> symbols_;
  size_t guards_taken_ = 0;  ///< By the stages so far.
  Extents reopened_;         ///< Since the last of them.
  size_t imported_ = 0;
  std::unordered_map<ValueId, size_t> slots_;
  std::vector<Value> state_;  ///< Stands for any round's, while one is imported.
};

AnyTensors Stages::run(const AnyTensors& inputs, const std::vector<std::string>& staying, const Recipe& recipe) {
  Run run(*this, inputs, staying, recipe);
  try {
    AnyTensors outputs = run.finish();
    remember(run.path(), run.take_plans());
    return outputs;
  } catch (const HalfOverflow&) {
    // The plans are sound, and the next input will try them too.
    remember(run.path(), run.take_plans());
    throw;
  }
}

Graph Stages::whole_graph(const AnyTensors& inputs, const Recipe& recipe) {
  return Run(*this, inputs, {}, recipe).whole_graph();
}

std::shared_ptr<const Stages::Paths> Stages::recent() const {
  const std::scoped_lock lock(paths_mutex_);
  return paths_;
}

void Stages::remember(const Path& path, std::vector<StagePlan> plans) {
  const std::scoped_lock lock(paths_mutex_);
  last_plans_.swap(plans);
  if (!paths_->empty() && paths_->front() == path) return;
  Paths paths = *paths_;
  paths.remove(path);
  paths.push_front(path);
  std::set<const Stage*> counted;
  int64_t bytes = 0;
  auto end = paths.begin();
  for (size_t count = 0; end != paths.end() && count < kMostPaths; ++end, ++count) {
    for (const auto& stage : *end) {
      if (counted.insert(stage.get()).second) bytes += stage->plans->own_bytes();
    }
    if (count > 0 && bytes > most_bytes_) break;
  }
  paths.erase(end, paths.end());
  paths_ = std::make_shared<const Paths>(std::move(paths));
}

void Stages::clear() {
  const std::scoped_lock lock(paths_mutex_);
  paths_ = std::make_shared<const Paths>();
  last_plans_.clear();
}

bool Stages::make_room() {
  const std::scoped_lock lock(paths_mutex_);
  if (paths_->empty()) return false;
  bool has_dropped = paths_->size() > 1;
  paths_ = std::make_shared<const Paths>(1, paths_->front());
  for (const auto& stage : paths_->front()) has_dropped |= stage->plans->make_room();
  return has_dropped;
}

std::vector<const StagePlan*> Stages::plans() const {
  const std::scoped_lock lock(paths_mutex_);
  std::vector<const StagePlan*> plans;
  for (const StagePlan& plan : last_plans_) plans.push_back(&plan);
  return plans;
}

}  // namespace infer
