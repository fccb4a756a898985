// infer._native: the C interface, as infer/_native.pyi describes it. What users see is written in Python on top of it.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "handles.hpp"
#include "tensors.hpp"

namespace infer::python {
namespace {

struct Model {
  Owned<infer_model> handle;
};
struct Options {
  Owned<infer_options> handle;
};
struct Engine {
  Owned<infer_engine> handle;
};
struct Stream {
  Owned<infer_stream> handle;
};
struct Generator {
  Owned<infer_generator> handle;
  size_t batch = 0;
};

/// Text from a model's file, which need not be valid UTF-8.
nb::object text(const char* bytes) { return nb::bytes(bytes).attr("decode")("utf-8", "replace"); }

ElementType element_type(DLDataType type) { return {type.code, type.bits}; }

nb::tuple describe(const infer_device* device) {
  return nb::make_tuple(infer_device_index(device), text(infer_device_name(device)), infer_device_kind(device),
                        text(infer_device_platform(device)), text(infer_device_driver(device)),
                        infer_device_memory_bytes(device));
}

nb::object declared_shape(const infer_port* port) {
  if (infer_port_rank(port) < 0) return nb::none();
  nb::list shape;
  for (int axis = 0; axis < infer_port_rank(port); ++axis) {
    const int64_t extent = infer_port_extent(port, axis);
    const char* name = infer_port_extent_name(port, axis);
    shape.append(extent >= 0 ? nb::cast(extent) : name != nullptr ? text(name) : nb::none());
  }
  return nb::tuple(shape);
}

nb::tuple describe(const infer_port* port) {
  return nb::make_tuple(text(infer_port_name(port)), element_type(infer_port_type(port)), declared_shape(port),
                        infer_port_flags(port), element_type(infer_port_key_type(port)));
}

/// Each entry of one of the C interface's lists, which end with null.
nb::list describe_all(auto entry_at, const auto* owner) {
  nb::list entries;
  for (size_t index = 0; const auto* entry = entry_at(owner, index); ++index) entries.append(describe(entry));
  return entries;
}

nb::dict metadata_of(const Model& self) {
  const infer_model* model = self.handle.get();
  nb::dict properties;
  for (size_t index = 0; index < infer_model_metadata_count(model); ++index) {
    properties[text(infer_model_metadata_key(model, index))] = text(infer_model_metadata_value(model, index));
  }
  nb::dict metadata;
  metadata["producer_name"] = text(infer_model_producer(model));
  metadata["domain"] = text(infer_model_domain(model));
  metadata["description"] = text(infer_model_description(model));
  metadata["graph_name"] = text(infer_model_graph_name(model));
  metadata["graph_description"] = text(infer_model_graph_description(model));
  metadata["version"] = infer_model_version(model);
  metadata["custom_metadata_map"] = properties;
  return metadata;
}

/// Calls a Python function from within the engine, which no exception may cross. Needs the GIL.
void call_back(void* function, auto... arguments) {
  try {
    nb::handle(static_cast<PyObject*>(function))(arguments...);
  } catch (nb::python_error& error) {
    if (error.matches(PyExc_KeyboardInterrupt)) {
      PyErr_SetInterrupt();  // It is raised again once the engine has returned.
    } else {
      error.discard_as_unraisable("a callback of infer's");
    }
  }
}

void log_to(void* function, infer_severity severity, const char* message) {
  const nb::gil_scoped_acquire acquired;
  call_back(function, static_cast<int>(severity), text(message));
}

void notify(void* function) {
  const nb::gil_scoped_acquire acquired;
  call_back(function, nb::none());
}

std::vector<const char*> pointers_to(const std::vector<std::string>& names) {
  std::vector<const char*> pointers;
  for (const std::string& name : names) pointers.push_back(name.c_str());
  return pointers;
}

nb::list run(auto function, auto* runner, const nb::list& inputs, auto... more) {
  const Feed feed(inputs);
  return to_python(*make(infer_result_free, function, runner, feed.names(), feed.tensors(), feed.size(), more...));
}

void bind_errors(nb::module_& module) {
  const auto translate = [](const std::exception_ptr& exception, void* self) {
    try {
      std::rethrow_exception(exception);
    } catch (const Failure& failure) {
      const nb::object type = nb::handle(static_cast<PyObject*>(self)).attr("errors")[nb::int_(int{failure.status})];
      PyErr_SetObject(type.ptr(), text(failure.what()).ptr());
    }
  };
  module.attr("errors") = nb::dict();
  nb::register_exception_translator(translate, module.ptr());
}

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static("open",
                  [](const nb::bytes& path) { return Model{make(infer_model_free, infer_model_open, path.c_str())}; })
      .def_static("from_bytes",
                  [](const nb::bytes& bytes) {
                    return Model{make(infer_model_free, infer_model_from_bytes, bytes.data(), bytes.size())};
                  })
      .def("check", [](const Model& self) { check(infer_model_check(self.handle.get())); })
      .def("inputs", [](const Model& self) { return describe_all(infer_model_input, self.handle.get()); })
      .def("outputs", [](const Model& self) { return describe_all(infer_model_output, self.handle.get()); })
      .def("metadata", metadata_of);
}

void bind_options(nb::module_& module) {
  const auto setter = [](auto function) {
    return [function](Options& self, const nb::bytes& value) { check(function(self.handle.get(), value.c_str())); };
  };
  nb::class_<Options>(module, "Options")
      .def(nb::new_([] { return Options{make(infer_options_free, infer_options_create)}; }))
      .def("set_precision", setter(infer_options_set_precision))
      .def("set_device", setter(infer_options_set_device))
      .def("set_calibration", setter(infer_options_set_calibration))
      .def("set_cache_dir", setter(infer_options_set_cache_dir))
      .def("add_keep_float", setter(infer_options_add_keep_float))
      .def("add_output", setter(infer_options_add_output))
      .def("set_portable",
           [](Options& self, bool portable) { check(infer_options_set_portable(self.handle.get(), portable)); })
      .def(
          "set_detection",
          [](Options& self, double confidence, double iou, const std::optional<std::string>& head) {
            check(infer_options_set_detection(self.handle.get(), confidence, iou, head ? head->c_str() : nullptr));
          },
          nb::arg(), nb::arg(), nb::arg().none())
      .def("set_log", [](Options& self, nb::handle function) {
        check(infer_options_set_log(self.handle.get(), log_to, function.ptr()));
      });
}

void bind_engine(nb::module_& module) {
  nb::class_<Stream>(module, "Stream")
      .def("run", [](Stream& self, const nb::list& inputs) { return run(infer_stream_run, self.handle.get(), inputs); })
      .def("reset", [](Stream& self) { infer_stream_reset(self.handle.get()); });

  nb::class_<Engine>(module, "Engine")
      .def(nb::new_([](const Model& model, const Options& options) {
        return Engine{make(infer_engine_free, infer_engine_create, model.handle.get(), options.handle.get())};
      }))
      .def("device", [](const Engine& self) { return describe(infer_engine_device(self.handle.get())); })
      .def("outputs", [](const Engine& self) { return describe_all(infer_engine_output, self.handle.get()); })
      .def(
          "build", [](const Engine& self) { check(infer_engine_build(self.handle.get())); },
          nb::call_guard<nb::gil_scoped_release>())
      .def("run",
           [](const Engine& self, const nb::list& inputs) { return run(infer_engine_run, self.handle.get(), inputs); })
      .def("run_notify",
           [](const Engine& self, const nb::list& inputs, nb::handle when_read) {
             return run(infer_engine_run_notify, self.handle.get(), inputs, notify, when_read.ptr());
           })
      .def("empty",
           [](const Engine& self, ElementType type, const std::vector<int64_t>& shape) {
             return to_python(make(infer_tensor_free, infer_engine_empty, self.handle.get(),
                                   DLDataType{type.first, type.second, 1}, shape.data(),
                                   static_cast<int>(shape.size())));
           })
      .def("stream",
           [](const Engine& self, const std::vector<std::string>& inputs, const std::vector<std::string>& outputs) {
             return Stream{make(infer_stream_free, infer_stream_create, self.handle.get(), pointers_to(inputs).data(),
                                pointers_to(outputs).data(), inputs.size())};
           });
}

void start(Generator& self, const std::vector<std::vector<int64_t>>& prompts, int64_t max_new_tokens) {
  std::vector<int64_t> ids;
  std::vector<size_t> lengths;
  for (const std::vector<int64_t>& prompt : prompts) {
    ids.insert(ids.end(), prompt.begin(), prompt.end());
    lengths.push_back(prompt.size());
  }
  check(infer_generator_start(self.handle.get(), ids.data(), lengths.data(), lengths.size(), max_new_tokens));
  self.batch = prompts.size();
}

std::optional<std::vector<int64_t>> next_tokens(Generator& self) {
  std::vector<int64_t> tokens(self.batch);
  bool done = false;
  check(infer_generator_next(self.handle.get(), tokens.data(), &done));
  return done ? std::nullopt : std::optional(std::move(tokens));
}

std::vector<int64_t> stop_tokens(const Generator& self) {
  std::vector<int64_t> tokens(infer_generator_stop_count(self.handle.get()));
  for (size_t index = 0; index < tokens.size(); ++index)
    tokens[index] = infer_generator_stop_token(self.handle.get(), index);
  return tokens;
}

void bind_generator(nb::module_& module) {
  nb::class_<Generator>(module, "Generator")
      .def(nb::new_([](const nb::bytes& folder, const Options& options) {
        return Generator{make(infer_generator_free, infer_generator_open, folder.c_str(), options.handle.get())};
      }))
      .def("device", [](const Generator& self) { return describe(infer_generator_device(self.handle.get())); })
      .def("is_encoder_decoder",
           [](const Generator& self) { return infer_generator_is_encoder_decoder(self.handle.get()); })
      .def("stop_tokens", stop_tokens)
      .def("set_stop",
           [](Generator& self, const std::vector<int64_t>& tokens) {
             check(infer_generator_set_stop(self.handle.get(), tokens.data(), tokens.size()));
           })
      .def("set_sampling",
           [](Generator& self, double temperature, int64_t top_k, double top_p, uint64_t seed) {
             check(infer_generator_set_sampling(self.handle.get(), temperature, top_k, top_p, seed));
           })
      .def("start", start, nb::call_guard<nb::gil_scoped_release>())
      .def("next", next_tokens, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace
}  // namespace infer::python

NB_MODULE(_native, module) {
  using namespace infer::python;
  // An engine in a global variable, or on a daemon thread, may well outlive the module.
  nb::set_leak_warnings(false);
  bind_errors(module);
  bind_model(module);
  bind_options(module);
  bind_engine(module);
  bind_generator(module);
  module.def("version", infer_version);
  module.def("devices",
             [] { return describe_all(infer_devices_at, make(infer_devices_free, infer_devices_list).get()); });
}
