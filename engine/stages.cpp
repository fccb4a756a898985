#include "engine/stages.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>

#include "engine/outline.hpp"
#include "engine/rounds.hpp"
#include "engine/stage_graph.hpp"
#include "gpu_backend/half_overflow.hpp"
#include "graph/analysis/evaluator.hpp"
#include "graph/data/strings.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

constexpr size_t kMostPaths = 64;
/// Up to here, a loop loads quickly enough to be written out, and then runs without the host.
constexpr int64_t kMostUnrolledSteps = 128;

bool is_few_numbers(const Node& node) {
  constexpr int64_t kMostElements = 64;
  return element_count(node.shape) <= kMostElements;
}

/// Whether a graph only works out a few numbers, such as a shape or a condition, which is not worth a kernel.
bool is_bookkeeping(const Graph& graph) {
  const auto is_small = [&](ValueId value) { return is_few_numbers(graph[value]); };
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
  /// The value that decides, a host step's operands, a round's results, or the model's.
  std::vector<Port> wanted;
  HostStep step;
  std::optional<Rounds> rounds;
  bool is_last = false;
  bool is_pause = false;  ///< Nothing happens: later stages only need what it wants to be known.
};

std::string shape_key(const AnyTensor& tensor) {
  return fmt::format("{} {}\n", name_of(type_of(tensor)), to_string(shape_of(tensor)));
}

std::vector<Tensor> all_to_host(std::span<const AnyTensor> tensors) {
  std::vector<Tensor> fetched;
  std::ranges::transform(tensors, std::back_inserter(fetched), to_host);
  return fetched;
}

std::vector<AnyTensor> all_as_any(const std::vector<Tensor>& tensors) { return {tensors.begin(), tensors.end()}; }

}  // namespace

struct Stages::Stage {
  std::string key;            ///< What led here: the inputs' shapes, or the decision of the stage before.
  std::vector<size_t> slots;  ///< The places of its inputs among a run's tensors.
  std::vector<ValueId> outputs;
  Cut cut;  ///< What it wants are the first outputs.
  bool is_of_first_run;
  Outline outline;
  std::variant<Graph, StagePlan> work;  ///< A graph is evaluated on the host.
  std::shared_ptr<const void> strings = StringScope::keep();
};

/// One inference. Its tensors are the inputs, then each stage's outputs and the results of its host step or rounds.
class Stages::Run : public Staging {
 public:
  Run(Stages& stages, const AnyTensors& inputs, const std::vector<std::string>& staying, const Recipe& recipe)
      : stages_(stages), recent_(stages.recent()), staying_(staying), recipe_(recipe), input_count_(inputs.size()) {
    for (const auto& [name, tensor] : inputs) {
      tensors_.push_back(tensor);
      key_ += name + " " + shape_key(tensor);
    }
  }

  const Path& path() const { return path_; }

  AnyTensors finish() {
    if (!replay()) begin_import();
    // Another thread may meanwhile have built the same.
    if (!replay()) {
      const Graph graph = recipe_.import(*this);
      advance(graph, {.wanted = graph.outputs, .is_last = true}, {});
    }
    AnyTensors outputs;
    for (size_t slot = starts_.back();
         const Port& port : std::get<StagePlan>(path_.back()->work).executable.graph().outputs) {
      outputs.push_back({port.name, tensors_[slot++]});
    }
    return outputs;
  }

  Graph whole_graph() {
    is_for_whole_graph_ = true;
    begin_import();
    Graph graph = recipe_.import(*this);
    for (; graph.inputs.size() > input_count_; graph.inputs.pop_back()) {
      const ValueId result = graph.inputs.back().value;
      graph[result].operation = Constant{to_host(tensors_[slots_.at(result)])};
      graph[result].is_constant = true;
    }
    return without_dead_nodes(std::move(graph));
  }

  Tensor read(Value value, const std::vector<ValueId>& live) override {
    refuse_state({value});
    return to_host(tensors_[starts_[advance(value.builder().graph(), {.wanted = ports_for({value})}, live)]]);
  }

  std::vector<Value> compute(const std::vector<Value>& operands, const HostStep& step,
                             const std::vector<ValueId>& live) override {
    refuse_state(operands);
    Builder& builder = operands.at(0).builder();
    return results_of(advance(builder.graph(), {.wanted = ports_for(operands), .step = step}, live), builder);
  }

  bool should_unroll(int64_t steps) const override {
    // Once a model comes back with other shapes, the next length will differ too. A replayed stage must be cut as
    // before.
    const bool is_first = imported_ < path_.size() ? path_[imported_]->is_of_first_run : recent_->empty();
    return is_for_whole_graph_ || !state_.empty() || steps <= (is_first ? kMostUnrolledSteps : 2);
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
    Cut cut{.wanted = ports_for(*results), .rounds = Rounds{repetition.rounds, most_rounds, repetition.has_condition}};
    for (size_t which = 0; which < state.size(); ++which) {
      cut.rounds->state.push_back(state[which].id());
      slots_[state[which].id()] = slots_.at(repetition.state[which].id());
    }
    return results_of(advance(graph, cut, {}), builder);
  }

 private:
  /// Runs the stages that recent runs went on with, and says whether that was all.
  bool replay() {
    while (std::shared_ptr<Stage> stage = known_stage()) execute(stage);
    return !path_.empty() && path_.back()->cut.is_last;
  }

  void begin_import() {
    import_lock_ = std::unique_lock(stages_.import_mutex_);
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
    if (!wanted.empty()) advance(graph, {.wanted = wanted, .is_pause = true}, live);
  }

  void take_inputs(const Graph& graph) {
    for (size_t slot = 0; slot < input_count_; ++slot) slots_.try_emplace(graph.inputs.at(slot).value, slot);
  }

  /// New inputs of the graph, for what the host made of a stage's outputs.
  std::vector<Value> results_of(size_t place, Builder& builder) {
    std::vector<Value> results;
    const size_t end = place + 1 < starts_.size() ? starts_[place + 1] : tensors_.size();
    for (size_t slot = starts_[place] + path_[place]->outputs.size(); slot < end; ++slot) {
      results.push_back(builder.input("", type_of(tensors_[slot]), shape_of(tensors_[slot])));
      slots_[results.back().id()] = slot;
    }
    return results;
  }

  /// The stage that a recent run went on with from here.
  std::shared_ptr<Stage> known_stage() const {
    const size_t depth = path_.size();
    const auto match = std::ranges::find_if(*recent_, [&](const Path& path) {
      return path.size() > depth && (depth == 0 || path[depth - 1] == path_.back()) && path[depth]->key == key_;
    });
    return match != recent_->end() ? (*match)[depth] : nullptr;
  }

  /// Whether the same part of the model has been a stage with other sizes, in a recent run or in a loop of this one.
  bool has_met_other_sizes(const Outline& outline) const {
    const auto count_in = [&](const Path& path) {
      return std::ranges::count_if(path, [&](const auto& stage) { return stage->outline.is_resized(outline); });
    };
    return count_in(path_) > 1 || std::ranges::any_of(*recent_, [&](const Path& path) { return count_in(path) > 0; });
  }

  /// Takes the import past its next stage, which is built and run unless it was replayed, and gives that stage's place.
  size_t advance(const Graph& graph, const Cut& cut, const std::vector<ValueId>& live) {
    take_inputs(graph);
    if (imported_ == path_.size()) execute(make_stage(graph, cut, live));
    const size_t place = imported_++;
    for (size_t slot = starts_[place]; const ValueId output : path_[place]->outputs) slots_[output] = slot++;
    return place;
  }

  std::shared_ptr<Stage> make_stage(const Graph& graph, Cut cut, const std::vector<ValueId>& live) const {
    StageGraph part = cut_stage(graph, cut.wanted, live, [&](ValueId value) { return slots_.contains(value); });
    std::vector<size_t> slots;
    for (const ValueId input : part.inputs) slots.push_back(slots_.at(input));
    if (cut.rounds) {
      // A round has no outputs of its own: only the rounds together have results.
      part.outputs.clear();
      cut.rounds->inputs = part.inputs;
    }
    const Outline outline(part.graph);
    const bool is_for_host = !cut.is_last && !cut.rounds && is_bookkeeping(part.graph);
    auto stage = std::make_shared<Stage>(
        Stage{key_, slots, part.outputs, std::move(cut), recent_->empty(), outline, std::move(part.graph)});
    if (!is_for_host) {
      stage->work = StagePlan{recipe_.compile(std::get<Graph>(stage->work), has_met_other_sizes(outline)), slots};
    }
    return stage;
  }

  /// Which of a stage's outputs remain on the device. A few numbers come with the kernels' status, at no cost.
  std::vector<bool> stays_of(const Cut& cut, const Graph& graph) const {
    const size_t for_host = cut.rounds || cut.is_pause ? 0 : cut.wanted.size();
    std::vector<bool> stays;
    for (const auto& [name, value] : graph.outputs) {
      stays.push_back(cut.is_last ? std::ranges::count(staying_, name) != 0
                                  : stays.size() >= for_host && !is_few_numbers(graph[value]));
    }
    return stays;
  }

  void execute(const std::shared_ptr<Stage>& stage) {
    path_.push_back(stage);
    std::vector<AnyTensor> inputs;
    for (const size_t slot : stage->slots) inputs.push_back(tensors_[slot]);
    const auto& [wanted, step, rounds, is_last, is_pause] = stage->cut;
    std::vector<AnyTensor> outputs;
    std::vector<AnyTensor> results;
    if (const auto* plan = std::get_if<StagePlan>(&stage->work); plan == nullptr) {
      outputs = all_as_any(evaluate(std::get<Graph>(stage->work), all_to_host(inputs)));
    } else if (rounds) {
      results = rounds->run(plan->executable, inputs, stays_of(stage->cut, plan->executable.graph()));
    } else {
      outputs = plan->executable.run(inputs, stays_of(stage->cut, plan->executable.graph()));
    }
    if (step) results = all_as_any(step(all_to_host(std::span(outputs).first(wanted.size()))));
    starts_.push_back(tensors_.size());
    tensors_.insert(tensors_.end(), outputs.begin(), outputs.end());
    tensors_.insert(tensors_.end(), results.begin(), results.end());

    key_.clear();
    for (const AnyTensor& result : results) key_ += shape_key(result);
    if (!step && !rounds && !is_last && !is_pause) {
      std::ranges::transform(std::get<Tensor>(outputs[0]).bytes(), std::back_inserter(key_), std::to_integer<char>);
    }
  }

  Stages& stages_;
  std::shared_ptr<const Paths> recent_;
  const std::vector<std::string>& staying_;
  const Recipe& recipe_;
  size_t input_count_;
  std::vector<AnyTensor> tensors_;
  Path path_;
  std::vector<size_t> starts_;  ///< Where each stage's tensors begin.
  std::string key_;             ///< Of the next stage.

  // While the model is imported.
  std::unique_lock<std::mutex> import_lock_;
  bool is_for_whole_graph_ = false;
  size_t imported_ = 0;
  std::unordered_map<ValueId, size_t> slots_;
  std::vector<Value> state_;  ///< Stands for any round's, while one is imported.
};

AnyTensors Stages::run(const AnyTensors& inputs, const std::vector<std::string>& staying, const Recipe& recipe) {
  Run run(*this, inputs, staying, recipe);
  try {
    AnyTensors outputs = run.finish();
    remember(run.path());
    return outputs;
  } catch (const HalfOverflow&) {
    // The plans are sound, and the next input will try them too.
    remember(run.path());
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

void Stages::remember(const Path& path) {
  const std::scoped_lock lock(paths_mutex_);
  if (!paths_->empty() && paths_->front() == path) return;
  Paths paths = *paths_;
  paths.remove(path);
  paths.push_front(path);
  std::set<const Stage*> counted;
  int64_t bytes = 0;
  auto end = paths.begin();
  for (size_t count = 0; end != paths.end() && count < kMostPaths; ++end, ++count) {
    for (const auto& stage : *end) {
      const auto* plan = std::get_if<StagePlan>(&stage->work);
      if (plan == nullptr || !counted.insert(stage.get()).second) continue;
      bytes += plan->executable.own_bytes();
    }
    if (count > 0 && bytes > most_bytes_) break;
  }
  paths.erase(end, paths.end());
  paths_ = std::make_shared<const Paths>(std::move(paths));
}

void Stages::clear() {
  const std::scoped_lock lock(paths_mutex_);
  paths_ = std::make_shared<const Paths>();
}

bool Stages::make_room() {
  const std::scoped_lock lock(paths_mutex_);
  if (paths_->size() <= 1) return false;
  paths_ = std::make_shared<const Paths>(1, paths_->front());
  return true;
}

std::vector<const StagePlan*> Stages::plans() const {
  const std::shared_ptr<const Paths> paths = recent();
  std::vector<const StagePlan*> plans;
  for (const auto& stage : paths->empty() ? Path{} : paths->front()) {
    if (const auto* plan = std::get_if<StagePlan>(&stage->work)) plans.push_back(plan);
  }
  return plans;
}

}  // namespace infer
