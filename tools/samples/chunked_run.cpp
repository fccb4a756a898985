#include "tools/samples/chunked_run.hpp"

#include <algorithm>
#include <utility>

#include "engine/files/words.hpp"
#include "graph/error.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

/// Names can hold a '=', so only the known ones show where to split.
Carry parse_carry(const std::string& text, const Model& model) {
  const std::vector<std::string> inputs = names_of(model.inputs());
  for (const std::string& input : inputs) {
    if (text.starts_with(input + "=") && model.has_tensor(text.substr(input.size() + 1)))
      return {input, text.substr(input.size() + 1)};
  }
  throw UsageError("--carry {} is not INPUT=OUTPUT. The inputs are {}, and the outputs {}", text,
                   quoted_list(names_of(required_inputs(model.inputs()))), quoted_list(names_of(model.outputs())));
}

/// `length` elements of the last axis from `start` on, with zeros past its end.
Tensor piece_of(const Tensor& whole, int64_t start, int64_t length) {
  Shape shape = whole.shape();
  const int64_t extent = std::exchange(shape.back(), length);
  const int64_t width = size_of(whole.type());
  std::vector<std::byte> bytes(element_count(shape) * width);
  for (int64_t line = 0; line < whole.size() / extent; ++line) {
    std::ranges::copy(whole.bytes().subspan((line * extent + start) * width, std::min(length, extent - start) * width),
                      bytes.begin() + line * length * width);
  }
  return Tensor::from_bytes(whole.type(), shape, std::move(bytes));
}

}  // namespace

ChunkedRun::ChunkedRun(const Model& model, std::optional<int64_t> chunk, const std::vector<std::string>& carries,
                       const std::vector<std::string>& shown)
    : chunk_(chunk), results_(chosen_outputs(model, shown)) {
  for (const std::string& text : carries) carries_.push_back(parse_carry(text, model));
  const auto is_state = [&](const PortDeclaration& output) {
    return std::ranges::count(carries_, output.name, &Carry::output) > 0;
  };
  if (shown.empty() && !std::ranges::all_of(results_, is_state)) std::erase_if(results_, is_state);
  for (Carry& carry : carries_) carry.is_shown = std::ranges::count(results_, carry.output, &PortDeclaration::name) > 0;
}

std::vector<std::string> ChunkedRun::engine_outputs() const {
  std::vector<std::string> names = names_of(results_);
  for (const Carry& carry : carries_) {
    if (std::ranges::count(names, carry.output) == 0) names.push_back(carry.output);
  }
  return names;
}

bool ChunkedRun::is_carried(const std::string& input) const {
  return std::ranges::count(carries_, input, &Carry::input) > 0;
}

Declarations ChunkedRun::loosened(Declarations inputs, const std::set<std::string>& constants) {
  bool takes_recording = false;
  for (PortDeclaration& input : inputs) {
    input.has_default = input.has_default || is_carried(input.name);
    if (!chunk_ || input.has_default || (input.shape && input.shape->empty())) continue;
    if (input.shape && input.shape->back().extent.value_or(*chunk_) != *chunk_) continue;
    cuttable_.insert(input.name);
    if (constants.contains(input.name)) continue;
    if (input.shape) input.shape->back().extent.reset();
    takes_recording = true;
  }
  if (!chunk_ || takes_recording) return inputs;
  std::string known;
  for (const PortDeclaration& input : required_inputs(inputs)) known += "\n  " + describe(input);
  throw UsageError("--chunk {0} needs a file for an input whose last dimension is open or {0}. The inputs are:{1}",
                   *chunk_, known);
}

NamedTensors ChunkedRun::run(const Engine& engine, NamedTensors inputs) {
  if (!stream_) stream_.emplace(engine, carries_);
  if (!chunk_) return step(std::move(inputs));
  stream_->reset();
  has_state_ = false;
  return run_in_pieces(inputs);
}

NamedTensors ChunkedRun::step(NamedTensors inputs) {
  if (has_state_) std::erase_if(inputs, [&](const NamedTensor& input) { return is_carried(input.name); });
  NamedTensors outputs = stream_->run(inputs);
  has_state_ = true;
  return outputs;
}

NamedTensors ChunkedRun::run_in_pieces(const NamedTensors& inputs) {
  // The recordings are the longest inputs. One that is a piece long already, such as a window, goes with every piece.
  const auto length_of = [&](const NamedTensor& input) {
    const bool is_cuttable = cuttable_.contains(input.name) && !input.tensor.shape().empty();
    return is_cuttable && input.tensor.shape().back() != chunk_ ? input.tensor.shape().back() : -1;
  };
  int64_t length = -1;
  for (const NamedTensor& input : inputs) length = std::max(length, length_of(input));
  if (length == 0) throw UsageError("the recording is empty");

  const int64_t pieces = length < 0 ? 1 : ceil_div(length, *chunk_);
  ProgressBar progress(pieces);
  NamedTensors first;
  std::vector<std::vector<std::byte>> stacks;
  for (int64_t piece = 0; piece < pieces; ++piece, progress.advance()) {
    NamedTensors cut = inputs;
    for (NamedTensor& input : cut) {
      if (length > 0 && length_of(input) == length) input.tensor = piece_of(input.tensor, piece * *chunk_, *chunk_);
    }
    const NamedTensors outputs = step(std::move(cut));
    if (piece == 0) first = outputs;
    const auto shape_of = [](const NamedTensor& output) { return output.tensor.shape(); };
    if (!std::ranges::equal(outputs, first, {}, shape_of, shape_of)) {
      throw UsageError("the results of piece {} have other shapes than the first's, so they do not stack", piece + 1);
    }
    stacks.resize(outputs.size());
    for (size_t which = 0; const auto& [name, tensor] : outputs) {
      std::vector<std::byte>& stack = stacks[which++];
      stack.insert(stack.end(), tensor.bytes().begin(), tensor.bytes().end());
    }
  }
  for (size_t which = 0; auto& [name, tensor] : first) {
    Shape shape = tensor.shape();
    shape.insert(shape.begin(), pieces);
    tensor = Tensor::from_bytes(tensor.type(), shape, std::move(stacks[which++]));
  }
  return first;
}

}  // namespace infer
