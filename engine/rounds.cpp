#include "engine/rounds.hpp"

#include <algorithm>

#include "graph/error.hpp"

namespace infer {

std::vector<AnyTensor> Rounds::run(const Executable& body, std::vector<AnyTensor> tensors,
                                   const std::vector<bool>& stays, SymbolValues values) const {
  const int64_t most = count.at(values);
  const auto too_long = [&] {
    return ModelError("a loop of the model takes more than {} rounds. Raise `max_nodes` to go on", limit);
  };
  if (!has_condition && most > limit) throw too_long();
  // A run context takes a tensor that is on the device only once.
  for (size_t which = 0; which < inputs.size(); ++which) {
    if (std::ranges::count(state, inputs[which]) == 0) tensors[which] = to_device(body.device(), tensors[which]);
  }

  std::vector<AnyTensor> outputs;
  std::vector<JoinedTensor> kept(stays.size() - state.size());
  int64_t done = 0;
  for (bool goes_on = true; goes_on && done < most; ++done) {
    if (done == limit) throw too_long();
    outputs = body.run(tensors, stays);
    for (size_t which = 0; which < inputs.size(); ++which) {
      const auto source = std::ranges::find(state, inputs[which]);
      if (source != state.end()) tensors[which] = outputs[source - state.begin()];
    }
    for (size_t which = state.size(); JoinedTensor & joined : kept) joined.append(outputs[which++]);
    goes_on = !has_condition || to_integer(to_host(outputs[0]).at(0)) != 0;
  }
  for (size_t which = state.size(); JoinedTensor & joined : kept) outputs[which++] = std::move(joined).finish();
  return outputs;
}

}  // namespace infer
