#include <algorithm>
#include <functional>
#include <utility>

#include "engine/build.hpp"
#include "engine/c_api/boundary.hpp"
#include "engine/c_api/dlpack.hpp"
#include "engine/c_api/handles.hpp"
#include "engine/files/words.hpp"
#include "engine/stream.hpp"
#include "graph/data/strings.hpp"

namespace infer {
namespace {

/// What an engine's handle shares with those of its streams.
struct OpenEngine {
  Engine engine;
  Declarations inputs;
  std::vector<infer_port> outputs;
  infer_device device;
  std::shared_ptr<const void> strings;
};

/// A run's tensors as the caller gave them.
struct GivenTensors {
  const char* const* names;
  const DLTensor* tensors;
  size_t count;
};

}  // namespace
}  // namespace infer

// NOLINTBEGIN(readability-identifier-naming)
struct infer_tensor {
  std::shared_ptr<const infer::ExportedTensor> tensor;
};

struct infer_result {
  std::vector<std::string> names;
  std::vector<infer_tensor> tensors;
};

struct infer_engine {
  std::shared_ptr<const infer::OpenEngine> open;
};

struct infer_stream {
  std::shared_ptr<const infer::OpenEngine> open;
  infer::Stream stream;
};
// NOLINTEND(readability-identifier-naming)

namespace infer {
namespace {

Declarations outputs_of(const Engine& engine) {
  Declarations outputs = chosen_outputs(engine.model(), engine.options().outputs);
  if (engine.options().detection) {
    outputs.push_back({std::string(kDetectionsOutput), DataType::F32, std::vector<Dimension>{{}, {}, {.extent = 6}}});
  }
  return outputs;
}

std::vector<std::string> given_names(const OpenEngine& open, const GivenTensors& given,
                                     const std::vector<std::string>& carried) {
  std::vector<std::string> names;
  if (given.names != nullptr) {
    for (const char* name : std::span(given.names, given.count)) names.emplace_back(required(name, "names[i]"));
    return names;
  }
  for (const PortDeclaration& input : open.inputs) {
    if (!input.has_default && std::ranges::count(carried, input.name) == 0) names.push_back(input.name);
  }
  if (given.count > names.size()) {
    throw UsageError("there are {} tensors, but the inputs are {}", given.count, quoted_list(names));
  }
  return names;
}

NamedTensors given_inputs(const OpenEngine& open, const GivenTensors& given, const std::vector<std::string>& carried) {
  std::vector<std::string> names = given_names(open, given, carried);
  NamedTensors tensors;
  for (size_t which = 0; which < given.count; ++which) {
    try {
      tensors.push_back(
          {names[which], tensor_from_dlpack(required(given.tensors, "tensors")[which], open.engine.device())});
    } catch (const UsageError& error) {
      throw UsageError("the input \"{}\": {}", names[which], error.what());
    }
  }
  return checked_inputs(open.inputs, tensors, carried);
}

infer_result result_of(const OpenEngine& open, NamedTensors outputs) {
  infer_result result;
  const auto add = [&](const std::string& name, Tensor tensor) {
    result.names.push_back(name);
    result.tensors.push_back({std::make_shared<const ExportedTensor>(std::move(tensor))});
  };
  for (auto& [name, tensor] : outputs) {
    for (const auto& [port] : open.outputs) {
      if (!port.map_keys || port.name != name) continue;
      const std::span<const std::byte> keys = port.map_keys->bytes();
      add(name, Tensor::from_bytes(port.map_keys->type(), port.map_keys->shape(), {keys.begin(), keys.end()}));
    }
    add(name, std::move(tensor));
  }
  return result;
}

infer_result run_given(const OpenEngine& open, const GivenTensors& given, const std::vector<std::string>& carried,
                       const auto& run) {
  refuse_fork();
  const StringScope scope;
  const NamedTensors inputs = given_inputs(open, given, carried);
  try {
    return result_of(open, run(inputs));
  } catch (const ModelError& error) {
    const std::optional<std::string> disagreement = find_disagreement(open.inputs, inputs);
    if (!disagreement) throw;
    throw UsageError("{}.\n{}", *disagreement, error.what());
  }
}

}  // namespace
}  // namespace infer

const DLTensor* infer_tensor_view(const infer_tensor* tensor) { return &tensor->tensor->view(); }
void infer_tensor_free(infer_tensor* tensor) { infer::release(tensor); }

size_t infer_result_count(const infer_result* result) { return result->tensors.size(); }

const char* infer_result_name(const infer_result* result, size_t index) {
  return index < result->names.size() ? result->names[index].c_str() : nullptr;
}

const DLTensor* infer_result_tensor(const infer_result* result, size_t index) {
  return index < result->tensors.size() ? infer_tensor_view(&result->tensors[index]) : nullptr;
}

infer_status infer_result_keep(const infer_result* result, size_t index, infer_tensor** tensor) {
  return infer::creating(tensor, [&] {
    const size_t count = infer::required(result, "result")->tensors.size();
    if (index >= count) throw infer::UsageError("the result has {} tensors, so none has the index {}", count, index);
    return result->tensors[index];
  });
}

void infer_result_free(infer_result* result) { infer::release(result); }

infer_status infer_engine_create(const infer_model* model, const infer_options* options, infer_engine** engine) {
  return infer::creating(engine, [&] {
    const infer::StringScope scope;
    const infer::Settings settings = infer::settings_in(options);
    const infer::Engine opened = infer::open_engine(infer::required(model, "model")->model, settings);
    return infer_engine{
        std::make_shared<const infer::OpenEngine>(infer::OpenEngine{opened,
                                                                    model->model.inputs(),
                                                                    infer::port_handles(infer::outputs_of(opened)),
                                                                    {opened.device().info()},
                                                                    model->strings})};
  });
}

void infer_engine_free(infer_engine* engine) { infer::release(engine); }

const infer_device* infer_engine_device(const infer_engine* engine) { return &engine->open->device; }
size_t infer_engine_output_count(const infer_engine* engine) { return engine->open->outputs.size(); }
const infer_port* infer_engine_output(const infer_engine* engine, size_t index) {
  return infer::item_at(engine->open->outputs, index);
}

infer_status infer_engine_build(const infer_engine* engine) {
  return infer::guarded([&] {
    infer::refuse_fork();
    const infer::StringScope scope;
    infer::build_ahead(infer::required(engine, "engine")->open->engine, engine->open->inputs);
  });
}

infer_status infer_engine_run(const infer_engine* engine, const char* const* names, const DLTensor* tensors,
                              size_t count, infer_result** result) {
  return infer::creating(result, [&] {
    const infer::OpenEngine& open = *infer::required(engine, "engine")->open;
    return infer::run_given(open, {names, tensors, count}, {},
                            [&](const auto& inputs) { return open.engine.run(inputs); });
  });
}

infer_status infer_engine_run_notify(const infer_engine* engine, const char* const* names, const DLTensor* tensors,
                                     size_t count, void (*inputs_read)(void* context), void* context,
                                     infer_result** result) {
  return infer::creating(result, [&] {
    const infer::OpenEngine& open = *infer::required(engine, "engine")->open;
    return infer::run_given(open, {names, tensors, count}, {}, [&](const auto& inputs) {
      return open.engine.run(inputs, std::bind_front(infer::required(inputs_read, "inputs_read"), context));
    });
  });
}

infer_status infer_engine_empty(const infer_engine* engine, DLDataType type, const int64_t* shape, int rank,
                                infer_tensor** tensor) {
  return infer::creating(tensor, [&] {
    infer::refuse_fork();
    const infer::DataType element = infer::type_from_dlpack(type);
    if (element == infer::DataType::String) throw infer::UsageError("a device cannot read strings directly");
    const infer::Shape extents = infer::shape_from_dlpack(shape, rank);
    const int64_t bytes = infer::element_count(extents) * infer::size_of(element);
    const auto memory = infer::required(engine, "engine")->open->engine.device().allocate_for_copies(bytes);
    return infer_tensor{std::make_shared<const infer::ExportedTensor>(
        infer::Tensor(element, extents, {memory.get(), static_cast<size_t>(bytes)}, memory))};
  });
}

infer_status infer_stream_create(const infer_engine* engine, const char* const* inputs, const char* const* outputs,
                                 size_t count, infer_stream** stream) {
  return infer::creating(stream, [&] {
    infer::refuse_fork();
    const infer::StringScope scope;
    std::vector<infer::Carry> carries;
    for (size_t which = 0; which < count; ++which) {
      carries.push_back({infer::required(infer::required(inputs, "inputs")[which], "inputs[i]"),
                         infer::required(infer::required(outputs, "outputs")[which], "outputs[i]")});
    }
    return infer_stream{infer::required(engine, "engine")->open, {engine->open->engine, std::move(carries)}};
  });
}

void infer_stream_free(infer_stream* stream) { infer::release(stream); }

infer_status infer_stream_run(infer_stream* stream, const char* const* names, const DLTensor* tensors, size_t count,
                              infer_result** result) {
  return infer::creating(result, [&] {
    return infer::run_given(*infer::required(stream, "stream")->open, {names, tensors, count},
                            stream->stream.carried_inputs(),
                            [&](const auto& inputs) { return stream->stream.run(inputs); });
  });
}

void infer_stream_reset(infer_stream* stream) {
  if (!infer::is_forked()) stream->stream.reset();
}
