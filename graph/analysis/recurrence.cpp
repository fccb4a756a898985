#include "graph/analysis/recurrence.hpp"

#include <array>
#include <cmath>
#include <vector>

namespace infer {
namespace {

using Gates = std::array<double, 4>;

struct UnitState {
  double output;
  double cell;
};

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

UnitState advanced(int gates, const UnitState& state, const Gates& given, const Gates& sums, double bias) {
  const auto gate = [&](int which) { return logistic(given.at(which) + sums.at(which)); };
  if (gates == 1) return {std::tanh(given[0] + sums[0])};
  if (gates == 3) return {(1 - gate(0)) * std::tanh(given[2] + gate(1) * (sums[2] + bias)) + gate(0) * state.output};
  const double cell = gate(2) * state.cell + gate(0) * std::tanh(given[3] + sums[3]);
  return {gate(1) * std::tanh(cell), cell};
}

}  // namespace

Tensor evaluate_recurrence(const Recurrence& recurrence, std::span<const Tensor> operands) {
  Shape shape = operands[2].shape();
  const int64_t steps = operands[0].shape()[0];
  const int64_t directions = shape[2];
  const int64_t hidden = shape[3];
  const int64_t lines = shape[1] * directions;
  const int64_t columns = hidden * recurrence.gates;
  const auto number = [&](size_t operand, int64_t offset) { return to_double(operands[operand].at(offset)); };

  shape[0] += steps;
  std::vector<double> result(element_count(shape));
  for (int64_t line = 0; line < lines; ++line) {
    const int64_t direction = line % directions;
    const auto offset = [&](int64_t row, int64_t unit) { return (row * lines + line) * hidden + unit; };
    std::vector<UnitState> states;
    for (int64_t unit = 0; unit < hidden; ++unit) {
      states.push_back({number(2, offset(0, unit)), number(2, offset(recurrence.states() - 1, unit))});
    }
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t time = recurrence.is_reversed || direction == 1 ? steps - 1 - step : step;
      const std::vector<UnitState> before = states;
      for (int64_t unit = 0; unit < hidden; ++unit) {
        Gates given{};
        Gates sums{};
        for (int64_t gate = 0, column = unit; column < columns; ++gate, column += hidden) {
          given.at(gate) = number(0, (time * lines + line) * columns + column);
          for (int64_t depth = 0; depth < hidden; ++depth) {
            sums.at(gate) += before[depth].output * number(1, (direction * hidden + depth) * columns + column);
          }
        }
        if (time < to_integer(operands[4].at(line / directions))) {
          states[unit] = advanced(recurrence.gates, before[unit], given, sums, number(3, direction * hidden + unit));
        }
        result[offset(time, unit)] = states[unit].output;
      }
    }
    for (int64_t unit = 0; unit < hidden; ++unit) {
      result[offset(steps + recurrence.states() - 1, unit)] = states[unit].cell;
      result[offset(steps, unit)] = states[unit].output;
    }
  }
  return Tensor::generate(DataType::F32, shape, [&](int64_t offset) { return result[offset]; });
}

}  // namespace infer
