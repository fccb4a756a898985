#include "importer/operators/control/iteration.hpp"

#include <algorithm>

#include "importer/operators/notation.hpp"

namespace infer {
namespace {

/// Each round ends at the host, and this many steps make that cheap.
constexpr int64_t kStepsInRound = 16;

void take_step(const Iteration& iteration, Value counter, IterationResult& result) {
  Items items = iteration.step(counter, result.state);
  for (size_t which = 0; which < iteration.kept; ++which) {
    result.kept[which].push_back(insert_axis(as_tensor(items.at(iteration.state.size() + which)), 0));
  }
  items.resize(iteration.state.size());
  result.state = std::move(items);
}

/// Takes `rounds` times `steps` steps from `first` on. False, with nothing done, if they cannot be repeated.
bool repeat(const OnnxNode& node, const Iteration& iteration, Extent first, Extent rounds, int64_t steps,
            IterationResult& result) {
  const auto is_tensor = [](const Item& item) { return std::holds_alternative<Value>(item); };
  if (!std::ranges::all_of(result.state, is_tensor)) return false;

  // The counter travels as the last of the state.
  Repetition repetition{.rounds = rounds, .has_condition = iteration.has_condition, .state = tensors_of(result.state)};
  repetition.state.push_back(node.builder().size(DataType::I64, first));
  repetition.round = [&](const std::vector<Value>& state) {
    IterationResult round{{state.begin(), state.end() - 1}, std::vector<Sequence>(iteration.kept)};
    const auto after = [&](int64_t step) { return state.back() + node.builder().scalar(DataType::I64, step); };
    for (int64_t step = 0; step < steps; ++step) take_step(iteration, after(step), round);
    std::vector<Value> values = tensors_of(round.state);
    values.push_back(after(steps));
    for (const Sequence& pieces : round.kept) values.push_back(concat(pieces, 0));
    return values;
  };

  const std::optional<std::vector<Value>> values = node.repeat(repetition);
  if (!values) return false;
  std::copy_n(values->begin(), result.state.size(), result.state.begin());
  for (size_t which = repetition.state.size(); Sequence & pieces : result.kept) pieces.push_back((*values)[which++]);
  return true;
}

/// Whether both hold only tensors, of the same ranks but not all of the same shapes.
bool has_grown(const Items& state, const Items& earlier) {
  const auto is_comparable = [](const Item& now, const Item& before) {
    return std::holds_alternative<Value>(now) && std::holds_alternative<Value>(before) &&
           as_tensor(now).rank() == as_tensor(before).rank();
  };
  const auto has_same_shape = [](const Item& now, const Item& before) {
    return surely_same_shape(as_tensor(now).shape(), as_tensor(before).shape());
  };
  return std::ranges::equal(state, earlier, is_comparable) && !std::ranges::equal(state, earlier, has_same_shape);
}

}  // namespace

IterationResult iterate(const OnnxNode& node, const Iteration& iteration) {
  IterationResult result{iteration.state, std::vector<Sequence>(iteration.kept)};
  Extent done = 0;
  const auto goes_on = [&] {
    return done < iteration.steps && (!iteration.has_condition || holds(node, as_tensor(result.state[0])));
  };
  const bool is_long = !node.should_unroll(iteration.steps);
  Items earlier = result.state;
  const auto unroll_until = [&](Extent end) {
    for (; done < end && goes_on(); ++done) {
      Extent counter = done;
      if (is_long && has_grown(result.state, earlier)) {
        std::ranges::copy(node.reopened(tensors_of(result.state), tensors_of(earlier)), result.state.begin());
        counter = node.reopened(done);
      }
      earlier = result.state;
      take_step(iteration, node.builder().size(DataType::I64, counter), result);
    }
  };

  // The first step is often unlike the rest: it may start from constants, or from other shapes.
  unroll_until(1);
  if (done == 1 && is_long && goes_on()) {
    // A condition is tested after each round.
    for (const int64_t steps : {iteration.has_condition ? 1 : kStepsInRound, int64_t{1}}) {
      const Extent rounds = (iteration.steps - done) / steps;
      if (rounds != 0 && !repeat(node, iteration, done, rounds, steps, result)) break;
      done += rounds * steps;
    }
  }
  unroll_until(iteration.steps);
  return result;
}

std::vector<Value> tensors_of(const Items& items) {
  std::vector<Value> tensors;
  std::ranges::transform(items, std::back_inserter(tensors), as_tensor);
  return tensors;
}

bool holds(const OnnxNode& node, Value condition) { return to_integer(node.read(reshape(condition, {})).at(0)) != 0; }

}  // namespace infer
