// infer.h for C++17 and later: handles that free themselves, and exceptions in place of statuses. That header documents
// what each call does.

#pragma once

#include <infer/infer.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

// The inner one keeps these apart from the library's own classes of the same names.
namespace infer::inline v0 {

class Error : public std::runtime_error {
 public:
  Error(infer_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  infer_status status() const { return status_; }

 private:
  infer_status status_;
};

template <infer_status kStatus>
class ErrorWith : public Error {
 public:
  explicit ErrorWith(const std::string& message) : Error(kStatus, message) {}
};

using InputError = ErrorWith<INFER_INPUT_ERROR>;
using ModelError = ErrorWith<INFER_MODEL_ERROR>;
using DeviceError = ErrorWith<INFER_DEVICE_ERROR>;

namespace detail {

inline void check(infer_status status) {
  if (status == INFER_INPUT_ERROR) throw InputError(infer_last_error());
  if (status == INFER_MODEL_ERROR) throw ModelError(infer_last_error());
  if (status != INFER_OK) throw DeviceError(infer_last_error());
}

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

template <class Handle, class Create, class... Arguments>
Owned<Handle> owned(void (*release)(Handle*), Create create, Arguments... arguments) {
  Handle* handle = nullptr;
  check(create(arguments..., &handle));
  return {handle, release};
}

}  // namespace detail

/// DLPack's name for a type of number, bool or infer_string.
template <class Element>
constexpr DLDataType data_type() {
  static_assert(std::is_arithmetic_v<Element> || std::is_same_v<Element, infer_string>);
  int code = std::is_signed_v<Element> ? kDLInt : kDLUInt;
  if (std::is_floating_point_v<Element>) code = kDLFloat;
  if (std::is_same_v<Element, bool>) code = INFER_BOOL;
  if (std::is_same_v<Element, infer_string>) code = INFER_STRING;
  return {static_cast<uint8_t>(code), 8 * sizeof(Element), 1};
}

struct Device {
  size_t index;
  std::string name;
  std::string kind;
  std::string platform;
  std::string driver;
  int64_t memory_bytes;

  explicit Device(const infer_device* device)
      : index(infer_device_index(device)),
        name(infer_device_name(device)),
        kind(infer_device_kind(device)),
        platform(infer_device_platform(device)),
        driver(infer_device_driver(device)),
        memory_bytes(infer_device_memory_bytes(device)) {}
};

inline std::vector<Device> devices() {
  const auto list = detail::owned(infer_devices_free, infer_devices_list);
  std::vector<Device> found;
  while (const infer_device* device = infer_devices_at(list.get(), found.size())) found.emplace_back(device);
  return found;
}

struct Port {
  struct Dimension {
    int64_t extent;  ///< -1 if it is open.
    std::string name;
  };

  std::string name;
  unsigned flags;
  DLDataType type;
  DLDataType key_type;
  std::optional<std::vector<Dimension>> shape;  ///< Nothing if its rank is open.

  explicit Port(const infer_port* port)
      : name(infer_port_name(port)),
        flags(infer_port_flags(port)),
        type(infer_port_type(port)),
        key_type(infer_port_key_type(port)) {
    if (infer_port_rank(port) >= 0) shape.emplace();
    for (int axis = 0; axis < infer_port_rank(port); ++axis) {
      const char* open = infer_port_extent_name(port, axis);
      shape->push_back({infer_port_extent(port, axis), open != nullptr ? open : ""});
    }
  }
};

namespace detail {

template <class Owner>
std::vector<Port> ports(const infer_port* (*at)(const Owner*, size_t), const Owner* owner) {
  std::vector<Port> found;
  while (const infer_port* port = at(owner, found.size())) found.emplace_back(port);
  return found;
}

}  // namespace detail

/// Elements that the library owns, in row order. Copies share them.
class Tensor {
 public:
  explicit Tensor(detail::Owned<infer_tensor> handle) : handle_(std::move(handle)) {}

  const DLTensor& view() const { return *infer_tensor_view(handle_.get()); }
  std::vector<int64_t> shape() const { return {view().shape, view().shape + view().ndim}; }

  size_t size() const {
    size_t count = 1;
    for (const int64_t extent : shape()) count *= static_cast<size_t>(extent);
    return count;
  }

  /// Throws an InputError unless the elements have this type.
  template <class Element>
  Element* data() const {
    constexpr DLDataType kWanted = data_type<Element>();
    if (view().dtype.code != kWanted.code || view().dtype.bits != kWanted.bits) {
      throw InputError("the tensor has DLPack's type with code " + std::to_string(view().dtype.code) + " and " +
                       std::to_string(view().dtype.bits) + " bits");
    }
    return static_cast<Element*>(view().data);
  }

 private:
  std::shared_ptr<infer_tensor> handle_;
};

/// A name, and elements that it only points to.
class Input {
 public:
  Input(std::string name, const DLTensor& tensor) : name_(std::move(name)), view_(tensor) {}
  Input(std::string name, const Tensor& tensor) : Input(std::move(name), tensor.view()) {}
  template <class Element>
  Input(std::string name, const Element* elements, std::vector<int64_t> shape)
      : name_(std::move(name)), shape_(std::make_shared<std::vector<int64_t>>(std::move(shape))) {
    view_.data = const_cast<Element*>(elements);  // NOLINT(*-const-cast): inputs are only read.
    view_.device = {kDLCPU, 0};
    view_.ndim = static_cast<int>(shape_->size());
    view_.dtype = data_type<Element>();
    view_.shape = shape_->data();
  }

  const std::string& name() const { return name_; }
  const DLTensor& view() const { return view_; }

 private:
  std::string name_;
  std::shared_ptr<std::vector<int64_t>> shape_;
  DLTensor view_{};
};

/// A run's tensors with their names, in order.
class Result : public std::vector<std::pair<std::string, Tensor>> {
 public:
  using vector::operator[];

  /// The first tensor of that name. Throws an InputError if there is none.
  const Tensor& operator[](std::string_view name) const {
    for (const auto& [own, tensor] : *this) {
      if (own == name) return tensor;
    }
    throw InputError("the result has no tensor \"" + std::string(name) + "\"");
  }
};

namespace detail {

template <class Run, class Runner>
Result run(Run call, Runner* runner, const std::vector<Input>& inputs) {
  std::vector<const char*> names;
  std::vector<DLTensor> tensors;
  for (const Input& input : inputs) {
    names.push_back(input.name().c_str());
    tensors.push_back(input.view());
  }
  const auto handle = owned(infer_result_free, call, runner, names.data(), tensors.data(), tensors.size());
  Result result;
  while (const char* name = infer_result_name(handle.get(), result.size())) {
    result.emplace_back(name, owned(infer_tensor_free, infer_result_keep, handle.get(), result.size()));
  }
  return result;
}

}  // namespace detail

class Model {
 public:
  explicit Model(const std::filesystem::path& path)
      : handle_(detail::owned(infer_model_free, infer_model_open, path.c_str())) {}
  Model(const void* bytes, size_t size)
      : handle_(detail::owned(infer_model_free, infer_model_from_bytes, bytes, size)) {}

  std::vector<Port> inputs() const { return detail::ports(infer_model_input, get()); }
  std::vector<Port> outputs() const { return detail::ports(infer_model_output, get()); }

  std::map<std::string, std::string> metadata() const {
    std::map<std::string, std::string> pairs;
    for (size_t index = 0; index < infer_model_metadata_count(get()); ++index) {
      pairs[infer_model_metadata_key(get(), index)] = infer_model_metadata_value(get(), index);
    }
    return pairs;
  }

  const infer_model* get() const { return handle_.get(); }

 private:
  std::shared_ptr<infer_model> handle_;
};

/// Each call gives the options back, so that calls can be chained.
class Options {
 public:
  using Log = std::function<void(infer_severity, const char* message)>;

  Options& precision(const std::string& name) { return set(infer_options_set_precision, name.c_str()); }
  Options& device(const std::string& request) { return set(infer_options_set_device, request.c_str()); }
  Options& calibration(const std::filesystem::path& path) { return set(infer_options_set_calibration, path.c_str()); }
  Options& keep_float(const std::string& pattern) { return set(infer_options_add_keep_float, pattern.c_str()); }
  Options& output(const std::string& name) { return set(infer_options_add_output, name.c_str()); }
  Options& cache_dir(const std::filesystem::path& path) { return set(infer_options_set_cache_dir, path.c_str()); }
  Options& portable(bool is_portable = true) { return set(infer_options_set_portable, is_portable); }
  Options& max_nodes(int64_t count) { return set(infer_options_set_max_nodes, count); }
  Options& detection(double confidence = 0.25, double iou = 0.45, const char* head = nullptr) {
    return set(infer_options_set_detection, confidence, iou, head);
  }

  /// It must not throw.
  Options& log(Log function) {
    log_ = std::make_shared<Log>(std::move(function));
    const infer_log call = [](void* context, infer_severity severity, const char* message) noexcept {
      (*static_cast<Log*>(context))(severity, message);
    };
    return set(infer_options_set_log, call, log_.get());
  }

  const infer_options* get() const { return handle_.get(); }

 private:
  friend class Engine;
  friend class Generator;

  template <class Set, class... Arguments>
  Options& set(Set call, Arguments... arguments) {
    detail::check(call(handle_.get(), arguments...));
    return *this;
  }

  detail::Owned<infer_options> handle_ = detail::owned(infer_options_free, infer_options_create);
  std::shared_ptr<Log> log_;
};

class Stream {
 public:
  Result run(const std::vector<Input>& inputs) { return detail::run(infer_stream_run, handle_.get(), inputs); }
  void reset() { infer_stream_reset(handle_.get()); }

 private:
  friend class Engine;
  Stream(std::shared_ptr<Options::Log> log, detail::Owned<infer_stream> handle)
      : log_(std::move(log)), handle_(std::move(handle)) {}

  std::shared_ptr<Options::Log> log_;
  detail::Owned<infer_stream> handle_;
};

/// Copies share it, and any number of threads may use it at once.
class Engine {
 public:
  explicit Engine(const Model& model, const Options& options = {})
      : log_(options.log_),
        model_(model),
        handle_(detail::owned(infer_engine_free, infer_engine_create, model.get(), options.get())) {}
  explicit Engine(const std::filesystem::path& path, const Options& options = {}) : Engine(Model(path), options) {}

  Device device() const { return Device(infer_engine_device(get())); }
  std::vector<Port> inputs() const { return model_.inputs(); }
  std::vector<Port> outputs() const { return detail::ports(infer_engine_output, get()); }

  void build() const { detail::check(infer_engine_build(get())); }
  Result run(const std::vector<Input>& inputs) const { return detail::run(infer_engine_run, get(), inputs); }

  Tensor empty(DLDataType type, const std::vector<int64_t>& shape) const {
    return Tensor(detail::owned(infer_tensor_free, infer_engine_empty, get(), type, shape.data(),
                                static_cast<int>(shape.size())));
  }

  /// Takes the name of the output that feeds each input.
  Stream stream(const std::map<std::string, std::string>& feeds) const {
    std::vector<const char*> fed;
    std::vector<const char*> sources;
    for (const auto& [input, output] : feeds) {
      fed.push_back(input.c_str());
      sources.push_back(output.c_str());
    }
    return {log_, detail::owned(infer_stream_free, infer_stream_create, get(), fed.data(), sources.data(), fed.size())};
  }

  const infer_engine* get() const { return handle_.get(); }

 private:
  std::shared_ptr<Options::Log> log_;
  Model model_;
  std::shared_ptr<infer_engine> handle_;
};

class Generator {
 public:
  using Tokens = std::vector<int64_t>;

  explicit Generator(const std::filesystem::path& folder, const Options& options = {})
      : log_(options.log_),
        handle_(detail::owned(infer_generator_free, infer_generator_open, folder.c_str(), options.get())) {}

  Device device() const { return Device(infer_generator_device(get())); }
  int64_t context_length() const { return infer_generator_context_length(get()); }

  void set_sampling(double temperature, int64_t top_k, double top_p, uint64_t seed) {
    detail::check(infer_generator_set_sampling(handle_.get(), temperature, top_k, top_p, seed));
  }
  void set_stop(const Tokens& tokens) {
    detail::check(infer_generator_set_stop(handle_.get(), tokens.data(), tokens.size()));
  }

  void start(const std::vector<Tokens>& prompts, int64_t max_new_tokens = -1) {
    Tokens ids;
    std::vector<size_t> lengths;
    for (const Tokens& prompt : prompts) {
      ids.insert(ids.end(), prompt.begin(), prompt.end());
      lengths.push_back(prompt.size());
    }
    detail::check(infer_generator_start(handle_.get(), ids.data(), lengths.data(), lengths.size(), max_new_tokens));
    batch_ = prompts.size();
  }

  /// A token for each prompt, or nothing once all have ended.
  std::optional<Tokens> next() {
    Tokens tokens(batch_);
    bool done = false;
    detail::check(infer_generator_next(handle_.get(), tokens.data(), &done));
    return done ? std::nullopt : std::optional(std::move(tokens));
  }

  const infer_generator* get() const { return handle_.get(); }

 private:
  std::shared_ptr<Options::Log> log_;
  detail::Owned<infer_generator> handle_;
  size_t batch_ = 1;
};

}  // namespace infer::inline v0
