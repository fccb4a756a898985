#include "tools/samples/batch_axes.hpp"

#include <algorithm>
#include <utility>

#include "graph/error.hpp"

namespace infer {
namespace {

bool has_axes(const PortDeclaration& port) { return port.shape && !port.shape->empty() && !port.is_sequence; }

std::optional<size_t> axis_named(const PortDeclaration& port, const std::string& name) {
  if (name.empty() || !has_axes(port)) return std::nullopt;
  const auto dimension = std::ranges::find(*port.shape, name, &Dimension::name);
  if (dimension == port.shape->end()) return std::nullopt;
  return dimension - port.shape->begin();
}

/// Appends what a tensor holds at `row` along `axis`, for one position `outer` of the axes before that.
void append_block(std::vector<std::byte>& bytes, const Tensor& tensor, size_t axis, int64_t outer, int64_t row) {
  const int64_t length = element_count(std::span(tensor.shape()).subspan(axis + 1)) * size_of(tensor.type());
  const std::span block = tensor.bytes().subspan((outer * tensor.shape()[axis] + row) * length, length);
  bytes.insert(bytes.end(), block.begin(), block.end());
}

/// Stacks one row of each of `size` tensors along `axis`. `source` gives the tensor and the row for each.
Tensor stack(const Tensor& like, size_t axis, int64_t size, const auto& source) {
  Shape shape = like.shape();
  shape[axis] = size;
  std::vector<std::byte> bytes;
  bytes.reserve(element_count(shape) * size_of(like.type()));
  for (int64_t outer = 0; outer < element_count(std::span(shape).first(axis)); ++outer) {
    for (int64_t place = 0; place < size; ++place) {
      const auto [tensor, row] = source(place);
      append_block(bytes, tensor, axis, outer, row);
    }
  }
  return Tensor::from_bytes(like.type(), shape, std::move(bytes));
}

}  // namespace

BatchAxes::BatchAxes(const Declarations& inputs, const Declarations& outputs) {
  const Declarations required = required_inputs(inputs);
  const auto lead = std::ranges::find_if(required, has_axes);
  if (lead == required.end()) return;
  const Dimension& batch = lead->shape->front();
  lead_ = lead->name;
  fixed_size_ = batch.extent;

  for (const PortDeclaration& input : inputs) {
    if (const std::optional<size_t> axis = axis_named(input, batch.name)) {
      input_axes_[input.name] = *axis;
    } else if (has_axes(input) && input.shape->front().extent == batch.extent) {
      input_axes_[input.name] = 0;
    }
  }
  for (const PortDeclaration& output : outputs) output_axes_[output.name] = axis_named(output, batch.name).value_or(0);
}

Independence BatchAxes::independence(const Model& model, const NamedTensors& row) const {
  // No operator treats this many otherwise than any other number above 1.
  constexpr int64_t kSamples = 3;
  ImportRequest single;
  SampleAxes axes;
  for (const auto& [name, tensor] : row) single.inputs.push_back({.name = name, .shape = tensor.shape()});
  for (const auto& [name, axis] : output_axes_) {
    single.outputs.push_back(name);
    axes.outputs.push_back(static_cast<int>(axis));
  }
  ImportRequest batch = single;
  for (InputBinding& input : batch.inputs) {
    const auto axis = input_axes_.find(input.name);
    axes.inputs.emplace_back();
    if (axis == input_axes_.end()) continue;
    input.shape[axis->second] = kSamples;
    axes.inputs.back() = axis->second;
  }
  try {
    return independence_of(model.import(batch), kSamples, model.import(single), axes);
  } catch (const std::runtime_error&) {
    // Shapes or branches depend on data, or the model takes no such batch.
    return Independence::Unknown;
  }
}

bool BatchAxes::is_row(const NamedTensors& sample) const {
  return !lead_.empty() && std::ranges::all_of(sample, [&](const NamedTensor& input) {
    const auto axis = input_axes_.find(input.name);
    if (axis == input_axes_.end()) return true;
    // Beside a row, a constant has the whole batch's shape.
    const int64_t extent = input.tensor.shape()[axis->second];
    return extent == 1 || (input.name != lead_ && extent == fixed_size_);
  });
}

bool BatchAxes::can_join(const NamedTensors& first, const NamedTensors& second) const {
  return std::ranges::equal(first, second, [&](const NamedTensor& left, const NamedTensor& right) {
    const auto axis = input_axes_.find(left.name);
    if (axis == input_axes_.end() || left.tensor.shape()[axis->second] != 1) return left == right;
    return left.name == right.name && left.tensor.type() == right.tensor.type() &&
           left.tensor.shape() == right.tensor.shape();
  });
}

NamedTensors BatchAxes::join(std::span<const NamedTensors> rows, int64_t size) const {
  NamedTensors inputs = rows.front();
  for (size_t which = 0; which < inputs.size() && size > 1; ++which) {
    const auto axis = input_axes_.find(inputs[which].name);
    if (axis == input_axes_.end() || inputs[which].tensor.shape()[axis->second] != 1) continue;
    inputs[which].tensor = stack(inputs[which].tensor, axis->second, size, [&](int64_t place) {
      return std::pair(rows[std::min(place, std::ssize(rows) - 1)][which].tensor, 0);
    });
  }
  return inputs;
}

NamedTensors BatchAxes::part(const NamedTensors& outputs, int64_t row, int64_t size) const {
  if (size == 1) return outputs;
  NamedTensors share;
  for (const NamedTensor& output : outputs) {
    const size_t axis = output_axes_.contains(output.name) ? output_axes_.at(output.name) : 0;
    const Shape& shape = output.tensor.shape();
    if (axis >= shape.size() || shape[axis] != size) {
      throw UsageError("output \"{}\" ({}) has no row for each sample in a batch of {}; {}", output.name,
                       to_string(shape), size, fixed_size_ ? "give whole batches as arrays" : "use --batch 1");
    }
    share.push_back(
        {output.name, stack(output.tensor, axis, 1, [&](int64_t) { return std::pair(output.tensor, row); })});
  }
  return share;
}

}  // namespace infer
