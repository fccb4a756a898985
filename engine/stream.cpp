#include "engine/stream.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "engine/files/words.hpp"
#include "graph/data/strings.hpp"

namespace infer {
namespace {

/// What a run's tensors say of the open extents.
struct GivenExtents {
  std::map<std::string, int64_t> named;
  std::optional<int64_t> batch;  ///< The first one that leads a tensor.
  std::string batch_name;
};

GivenExtents extents_in(const Declarations& inputs, const NamedTensors& tensors) {
  GivenExtents given;
  for (const auto& [name, tensor] : tensors) {
    const auto& declared = find_input(inputs, name).shape;
    if (!declared || declared->size() != tensor.shape().size()) continue;
    for (size_t axis = 0; axis < declared->size(); ++axis) {
      const Dimension& dimension = (*declared)[axis];
      if (dimension.extent) continue;
      if (!dimension.name.empty()) given.named.emplace(dimension.name, tensor.shape()[axis]);
      if (axis > 0 || given.batch) continue;
      given.batch = tensor.shape()[0];
      given.batch_name = dimension.name;
    }
  }
  return given;
}

}  // namespace

Stream::Stream(Engine engine, std::vector<Carry> carries)
    : engine_(std::move(engine)),
      carries_(std::move(carries)),
      inputs_(engine_.model().inputs()),
      outputs_(chosen_outputs(engine_.model(), engine_.options().outputs)) {
  for (const auto& [input, output, is_shown] : carries_) {
    const DataType type = find_input(inputs_, input).type;
    if (std::ranges::count(carried_inputs_, input) != 0) throw UsageError("the input \"{}\" is fed twice", input);
    const auto source = std::ranges::find(outputs_, output, &PortDeclaration::name);
    if (source == outputs_.end()) {
      throw UsageError("there is no output \"{}\"; the outputs are {}", output, quoted_list(names_of(outputs_)));
    }
    // Without a shape, an output may not have declared its type either.
    if (source->shape && source->type != type) {
      throw UsageError("the output \"{}\" is {}, but the input \"{}\" needs {}", output, name_of(source->type), input,
                       name_of(type));
    }
    carried_inputs_.push_back(input);
    if (!is_shown && type != DataType::String) staying_.push_back(output);
  }
}

NamedTensors Stream::run(const NamedTensors& inputs) {
  AnyTensors all;
  for (const auto& [name, tensor] : inputs) {
    if (std::ranges::count(carried_inputs_, name) == 0) all.push_back({name, tensor});
  }
  for (const Carry& carry : carries_) {
    const size_t start = all.size();
    const auto is_for_input = [&](const AnyNamedTensor& state) { return state.name == carry.input; };
    for (const Tensor& tensor : tensors_named(inputs, carry.input)) all.push_back({carry.input, tensor});
    if (all.size() == start) std::ranges::copy_if(state_, std::back_inserter(all), is_for_input);
    const PortDeclaration& port = find_input(inputs_, carry.input);
    const bool may_be_empty = port.is_sequence || port.is_optional || port.has_default;
    if (all.size() == start && !may_be_empty) all.push_back({carry.input, zeros_for(carry, inputs)});
  }

  NamedTensors results;
  AnyTensors state;
  for (const auto& [name, tensor] : engine_.run(all, staying_)) {
    bool is_result = true;
    for (const Carry& carry : carries_) {
      if (carry.output != name) continue;
      check_input(find_input(inputs_, carry.input), type_of(tensor), shape_of(tensor));
      state.push_back({carry.input, tensor});
      // The next run's strings must include these, even if that run never reads them.
      if (type_of(tensor) == DataType::String) string_tensor(shape_of(tensor), strings_of(to_host(tensor)));
      is_result = carry.is_shown;
    }
    if (is_result) results.push_back({name, to_host(tensor)});
  }
  state_ = std::move(state);
  strings_ = StringScope::keep();
  return results;
}

Tensor Stream::zeros_for(const Carry& carry, const NamedTensors& given) const {
  const PortDeclaration& input = find_input(inputs_, carry.input);
  if (!input.shape) throw UsageError("the input \"{}\" declares no shape, so the first run must give it", input.name);
  const auto& next = std::ranges::find(outputs_, carry.output, &PortDeclaration::name)->shape;
  auto [named, batch, batch_name] = extents_in(inputs_, given);
  if (!batch_name.empty() && std::ranges::count(*input.shape, batch_name, &Dimension::name) != 0) batch.reset();

  Shape shape;
  for (const auto& [extent, name] : *input.shape) {
    const bool stays = !name.empty() && next && shape.size() < next->size() && (*next)[shape.size()].name == name;
    if (extent || named.contains(name)) {
      shape.push_back(extent ? *extent : named.at(name));
    } else {
      shape.push_back(std::exchange(batch, std::nullopt).value_or(stays || name.empty() ? 1 : 0));
    }
  }
  return zeros(input.type, shape);
}

}  // namespace infer
