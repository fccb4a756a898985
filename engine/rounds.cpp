#include "engine/rounds.hpp"

#include <algorithm>

#include "graph/error.hpp"

namespace infer {

std::vector<Tensor> Rounds::run(Executable& body, std::vector<Tensor> tensors) const {
  const size_t steady = std::ranges::find_first_of(inputs, state) - inputs.begin();
  const auto too_long = [&] {
    return ModelError("a loop of the model takes more than {} rounds. Raise --max-nodes to go on", limit);
  };
  if (!has_condition && count > limit) throw too_long();

  std::vector<Tensor> outputs;
  std::vector<std::vector<std::byte>> kept;
  int64_t done = 0;
  for (bool goes_on = true; goes_on && done < count; ++done) {
    if (done == limit) throw too_long();
    outputs = body.run(tensors, done == 0 ? 0 : steady);
    for (size_t which = 0; which < inputs.size(); ++which) {
      const auto source = std::ranges::find(state, inputs[which]);
      if (source != state.end()) tensors[which] = outputs[source - state.begin()];
    }
    kept.resize(outputs.size());
    for (size_t which = state.size(); which < outputs.size(); ++which) {
      kept[which].insert(kept[which].end(), outputs[which].bytes().begin(), outputs[which].bytes().end());
    }
    goes_on = !has_condition || to_integer(outputs[0].at(0)) != 0;
  }

  for (size_t which = state.size(); which < outputs.size(); ++which) {
    Shape shape = outputs[which].shape();
    shape[0] *= done;
    outputs[which] = Tensor::from_bytes(outputs[which].type(), shape, std::move(kept[which]));
  }
  return outputs;
}

}  // namespace infer
