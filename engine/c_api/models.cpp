#include "engine/c_api/boundary.hpp"
#include "engine/c_api/dlpack.hpp"
#include "engine/c_api/handles.hpp"
#include "graph/data/strings.hpp"

namespace infer {
namespace {

infer_status creating_model(infer_model** handle, const auto& source) {
  return creating(handle, [&] {
    const StringScope scope;
    const Model model(source());
    return infer_model{model, port_handles(model.inputs()), port_handles(model.outputs()), StringScope::keep()};
  });
}

const Dimension* dimension_at(const infer_port* port, int axis) {
  return infer_port_rank(port) > 0 ? item_at(*port->declaration.shape, axis) : nullptr;
}

}  // namespace

std::vector<infer_port> port_handles(const Declarations& ports) {
  std::vector<infer_port> handles;
  for (const PortDeclaration& port : ports) handles.push_back({port});
  return handles;
}

}  // namespace infer

const char* infer_port_name(const infer_port* port) { return port->declaration.name.c_str(); }

unsigned infer_port_flags(const infer_port* port) {
  const infer::PortDeclaration& declared = port->declaration;
  unsigned flags = 0;
  if (declared.has_default) flags |= INFER_PORT_HAS_DEFAULT;
  if (declared.is_optional) flags |= INFER_PORT_OPTIONAL;
  if (declared.key_type || declared.map_keys) flags |= INFER_PORT_MAP;
  if ((declared.is_sequence && !declared.key_type) || declared.map_keys) flags |= INFER_PORT_SEQUENCE;
  return flags;
}

DLDataType infer_port_type(const infer_port* port) { return infer::dlpack_type(port->declaration.type); }

DLDataType infer_port_key_type(const infer_port* port) {
  const infer::PortDeclaration& declared = port->declaration;
  return infer::dlpack_type(declared.map_keys ? declared.map_keys->type()
                                              : declared.key_type.value_or(infer::DataType::I64));
}

int infer_port_rank(const infer_port* port) {
  return port->declaration.shape ? static_cast<int>(port->declaration.shape->size()) : -1;
}

int64_t infer_port_extent(const infer_port* port, int axis) {
  const infer::Dimension* dimension = infer::dimension_at(port, axis);
  return dimension != nullptr ? dimension->extent.value_or(-1) : -1;
}

const char* infer_port_extent_name(const infer_port* port, int axis) {
  const infer::Dimension* dimension = infer::dimension_at(port, axis);
  return dimension != nullptr && !dimension->name.empty() ? dimension->name.c_str() : nullptr;
}

infer_status infer_model_open(const char* path, infer_model** model) {
  return infer::creating_model(model, [&] { return std::filesystem::path(infer::required(path, "path")); });
}

infer_status infer_model_from_bytes(const void* bytes, size_t size, infer_model** model) {
  return infer::creating_model(model, [&] {
    return std::span(static_cast<const std::byte*>(size == 0 ? bytes : infer::required(bytes, "bytes")), size);
  });
}

void infer_model_free(infer_model* model) { delete model; }

infer_status infer_model_check(const infer_model* model) {
  return infer::guarded([&] {
    const infer::StringScope scope;
    infer::required(model, "model")->model.require_support();
  });
}

size_t infer_model_input_count(const infer_model* model) { return model->inputs.size(); }
const infer_port* infer_model_input(const infer_model* model, size_t index) {
  return infer::item_at(model->inputs, index);
}
size_t infer_model_output_count(const infer_model* model) { return model->outputs.size(); }
const infer_port* infer_model_output(const infer_model* model, size_t index) {
  return infer::item_at(model->outputs, index);
}

const char* infer_model_producer(const infer_model* model) { return model->model.metadata().producer.c_str(); }
const char* infer_model_domain(const infer_model* model) { return model->model.metadata().domain.c_str(); }
const char* infer_model_description(const infer_model* model) { return model->model.metadata().description.c_str(); }
const char* infer_model_graph_name(const infer_model* model) { return model->model.metadata().graph_name.c_str(); }
const char* infer_model_graph_description(const infer_model* model) {
  return model->model.metadata().graph_description.c_str();
}
int64_t infer_model_version(const infer_model* model) { return model->model.metadata().version.value_or(-1); }

size_t infer_model_metadata_count(const infer_model* model) { return model->model.metadata().properties.size(); }

const char* infer_model_metadata_key(const infer_model* model, size_t index) {
  const auto& pairs = model->model.metadata().properties;
  return index < pairs.size() ? std::next(pairs.begin(), static_cast<ptrdiff_t>(index))->first.c_str() : nullptr;
}

const char* infer_model_metadata_value(const infer_model* model, size_t index) {
  const auto& pairs = model->model.metadata().properties;
  return index < pairs.size() ? std::next(pairs.begin(), static_cast<ptrdiff_t>(index))->second.c_str() : nullptr;
}
