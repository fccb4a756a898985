#include "tools/engine/stages.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>
#include <unordered_map>

#include "graph/analysis/evaluator.hpp"
#include "tools/engine/stage_graph.hpp"

namespace infer {
namespace {

constexpr size_t kMostPaths = 64;

/// Whether a graph only works out a few numbers, such as a shape or a condition, which is not worth a kernel.
bool is_bookkeeping(const Graph& graph) {
  constexpr int64_t kMostElements = 64;
  const auto is_small = [&](ValueId value) { return element_count(graph[value].shape) <= kMostElements; };
  for (ValueId value = 0; value < graph.size(); ++value) {
    if (!graph[value].is<Input>() && !(is_small(value) && std::ranges::all_of(graph[value].inputs, is_small)))
      return false;
  }
  return true;
}

std::string shape_key(const Tensor& tensor) {
  return fmt::format("{} {}\n", name_of(tensor.type()), to_string(tensor.shape()));
}

}  // namespace

struct Stages::Stage {
  std::string key;            ///< What led here: the inputs' shapes, or the decision of the stage before.
  std::vector<size_t> slots;  ///< The places of its inputs among a run's tensors.
  std::vector<ValueId> outputs;
  size_t wanted;  ///< The first outputs: the value that decides, a host step's operands, or the model's results.
  HostStep step;
  bool is_last;
  std::variant<Graph, Plan> work;  ///< A graph is evaluated on the host.
};

/// One inference. Its tensors are the inputs, then each stage's outputs and the results of its host step.
class Stages::Run : public Staging {
 public:
  Run(const std::list<Path>& recent, const NamedTensors& inputs, const Recipe& recipe)
      : recent_(recent), recipe_(recipe), input_count_(inputs.size()) {
    for (const auto& [name, tensor] : inputs) {
      tensors_.push_back(tensor);
      key_ += name + " " + shape_key(tensor);
    }
  }

  const Path& path() const { return path_; }

  NamedTensors finish() {
    while (std::shared_ptr<Stage> stage = known_stage()) execute(std::move(stage));
    if (path_.empty() || !path_.back()->is_last) {
      const Graph graph = recipe_.import(*this);
      advance(graph, graph.outputs, {}, nullptr, true);
    }
    NamedTensors outputs;
    for (size_t slot = starts_.back(); const Port& port : std::get<Plan>(path_.back()->work).graph.outputs) {
      outputs.push_back({port.name, tensors_[slot++]});
    }
    return outputs;
  }

  Graph whole_graph() {
    Graph graph = recipe_.import(*this);
    for (; graph.inputs.size() > input_count_; graph.inputs.pop_back()) {
      const ValueId result = graph.inputs.back().value;
      graph[result].operation = Constant{tensors_[slots_.at(result)]};
      graph[result].is_constant = true;
    }
    return without_dead_nodes(std::move(graph));
  }

  Tensor read(Value value, const std::vector<ValueId>& live) override {
    return tensors_[starts_[advance(value.builder().graph(), {{"", value.id()}}, live, nullptr, false)]];
  }

  std::vector<Value> compute(const std::vector<Value>& operands, const HostStep& step,
                             const std::vector<ValueId>& live) override {
    Builder& builder = operands.at(0).builder();
    std::vector<Port> wanted;
    for (const Value& operand : operands) wanted.push_back({"", operand.id()});
    const size_t place = advance(builder.graph(), wanted, live, step, false);
    std::vector<Value> results;
    const size_t end = place + 1 < starts_.size() ? starts_[place + 1] : tensors_.size();
    for (size_t slot = starts_[place] + path_[place]->outputs.size(); slot < end; ++slot) {
      results.push_back(builder.input("", tensors_[slot].type(), tensors_[slot].shape()));
      slots_[results.back().id()] = slot;
    }
    return results;
  }

 private:
  /// The stage that a recent run went on with from here.
  std::shared_ptr<Stage> known_stage() const {
    const size_t depth = path_.size();
    const auto match = std::ranges::find_if(recent_, [&](const Path& path) {
      return path.size() > depth && (depth == 0 || path[depth - 1] == path_.back()) && path[depth]->key == key_;
    });
    return match != recent_.end() ? (*match)[depth] : nullptr;
  }

  /// Takes the import past its next stage, which is built and run unless it was replayed, and gives that stage's place.
  size_t advance(const Graph& graph, const std::vector<Port>& wanted, const std::vector<ValueId>& live,
                 const HostStep& step, bool is_last) {
    const size_t place = imported_++;
    for (size_t slot = 0; place == 0 && slot < input_count_; ++slot) slots_[graph.inputs.at(slot).value] = slot;
    if (place == path_.size()) {
      StageGraph part = cut_stage(graph, wanted, live, [&](ValueId value) { return slots_.contains(value); });
      auto stage = std::make_shared<Stage>(Stage{key_, {}, part.outputs, wanted.size(), step, is_last, {}});
      for (const ValueId input : part.inputs) stage->slots.push_back(slots_.at(input));
      if (!is_last && is_bookkeeping(part.graph)) {
        stage->work = std::move(part.graph);
      } else {
        stage->work = recipe_.compile(std::move(part.graph));
      }
      if (auto* plan = std::get_if<Plan>(&stage->work)) plan->slots = stage->slots;
      execute(std::move(stage));
    }
    for (size_t slot = starts_[place]; const ValueId output : path_[place]->outputs) slots_[output] = slot++;
    return place;
  }

  void execute(std::shared_ptr<Stage> stage) {
    std::vector<Tensor> inputs;
    for (const size_t slot : stage->slots) inputs.push_back(tensors_[slot]);
    auto* plan = std::get_if<Plan>(&stage->work);
    const std::vector<Tensor> outputs =
        plan != nullptr ? plan->executable.run(inputs) : evaluate(std::get<Graph>(stage->work), inputs);
    starts_.push_back(tensors_.size());
    tensors_.insert(tensors_.end(), outputs.begin(), outputs.end());

    key_.clear();
    if (stage->step) {
      for (const Tensor& result :
           stage->step({outputs.begin(), outputs.begin() + static_cast<ptrdiff_t>(stage->wanted)})) {
        tensors_.push_back(result);
        key_ += shape_key(result);
      }
    } else if (!stage->is_last) {
      std::ranges::transform(outputs[0].bytes(), std::back_inserter(key_), std::to_integer<char>);
    }
    path_.push_back(std::move(stage));
  }

  const std::list<Path>& recent_;
  const Recipe& recipe_;
  size_t input_count_;
  std::vector<Tensor> tensors_;
  Path path_;
  std::vector<size_t> starts_;  ///< Where each stage's tensors begin.
  std::string key_;             ///< Of the next stage.

  // While the model is imported.
  size_t imported_ = 0;
  std::unordered_map<ValueId, size_t> slots_;
};

NamedTensors Stages::run(const NamedTensors& inputs, const Recipe& recipe) {
  Run run(paths_, inputs, recipe);
  NamedTensors outputs = run.finish();
  remember(run.path());
  return outputs;
}

Graph Stages::whole_graph(const NamedTensors& inputs, const Recipe& recipe) const {
  return Run(paths_, inputs, recipe).whole_graph();
}

void Stages::remember(const Path& path) {
  if (const auto known = std::ranges::find(paths_, path); known != paths_.end()) {
    return paths_.splice(paths_.begin(), paths_, known);
  }
  paths_.push_front(path);
  std::set<const Stage*> counted;
  int64_t bytes = 0;
  auto end = paths_.begin();
  for (size_t count = 0; end != paths_.end() && count < kMostPaths; ++end, ++count) {
    for (const auto& stage : *end) {
      const auto* plan = std::get_if<Plan>(&stage->work);
      if (plan != nullptr && counted.insert(stage.get()).second) bytes += plan->executable.device_bytes();
    }
    if (count > 0 && bytes > most_bytes_) break;
  }
  paths_.erase(end, paths_.end());
}

std::vector<Plan*> Stages::plans() const {
  std::vector<Plan*> plans;
  for (const auto& stage : paths_.empty() ? Path{} : paths_.front()) {
    if (auto* plan = std::get_if<Plan>(&stage->work)) plans.push_back(plan);
  }
  return plans;
}

}  // namespace infer
