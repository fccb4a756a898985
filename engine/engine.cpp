#include "engine/engine.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "engine/images/codecs.hpp"
#include "engine/plan_budget.hpp"
#include "engine/ports.hpp"
#include "gpu_backend/bad_index.hpp"
#include "gpu_backend/half_overflow.hpp"

namespace infer {
namespace {

constexpr std::string_view kOverflowWarning =
    "a value is too large for f16. Such inputs run a second time in floats, which is slower than precision tf32";

AnyTensors as_any(const NamedTensors& tensors) {
  AnyTensors any;
  for (const auto& [name, tensor] : tensors) any.push_back({name, tensor});
  return any;
}

NamedTensors as_on_host(AnyTensors tensors) {
  NamedTensors on_host;
  for (auto& [name, tensor] : tensors) on_host.push_back({std::move(name), std::get<Tensor>(std::move(tensor))});
  return on_host;
}

/// Keeps boxes and durations in floats. A half's steps are whole pixels from 1024 on, and a duration that rounds the
/// other way shifts all that follows it.
PassOptions with_floats_kept(PassOptions passes, const Model& model) {
  passes.keep_float = [asked = passes.keep_float, timing = model.nodes_before_durations()](const Origin& node) {
    return node.operator_type == kDetectionOperator || timing.contains(node.name) || (asked && asked(node));
  };
  return passes;
}

KernelOptions kernel_options(const Model& model, const DeviceInfo& device, const EngineOptions& options) {
  KernelOptions kernels = options.kernels;
  if (!options.fixes_sizes && std::ranges::any_of(model.inputs(), has_open_shape))
    kernels.sharing = WeightSharing::AllRows;
  const DataType floats = options.passes.precision >= Precision::F16 ? DataType::F16 : DataType::F32;
  if (kernels.sharing != WeightSharing::None &&
      !has_room_for_two_copies(model.weight_bytes(size_of(floats)), device.memory_bytes))
    kernels.sharing = WeightSharing::Strict;
  return kernels;
}

}  // namespace

class Engine::Implementation {
 public:
  Implementation(Model source, Device target, EngineOptions chosen)
      : model(std::move(source)),
        device(std::move(target)),
        options(std::move(chosen)),
        stages(device.info().memory_bytes),
        wide_stages(device.info().memory_bytes),
        selector_(std::make_shared<const Selector>(device.info(), kernel_options(model, device.info(), options))),
        planner_(device, with_floats_kept(options.passes, model), options.execution, options.log) {}

  /// Gives the action stages and their recipe for these inputs. It is repeated, with a warning, for as long as another
  /// kernel can stand in for one that fails, once after making room where memory is short, and once without halves
  /// where one overflows. Every run tries halves first, so that its result does not depend on the runs before it.
  auto with_recipe(const AnyTensors& inputs, const auto& action) {
    bool is_wide = false;
    // Each round rules out a kernel that the device refused, and there are only so many.
    for (bool has_made_room = false;;) {
      const std::shared_ptr<const Selector> selector = current_selector();
      const StageRecipe recipe{
          .import = [this, &inputs](Staging& staging,
                                    const std::vector<Extents>& shapes) { return import(inputs, shapes, staging); },
          .dimensions = [this](const std::string& input) { return dimensions_of(input); },
          .compile = [&](const Graph& graph,
                         SymbolValues values) { return planner_.load(graph, values, *selector, is_wide); },
          .fixes_sizes = options.fixes_sizes};
      try {
        return action(is_wide ? wide_stages : stages, recipe);
      } catch (const HalfOverflow&) {
        if (std::exchange(is_wide, true)) throw;
        if (!has_overflowed_.exchange(true)) options.log(Severity::Warning, kOverflowWarning);
      } catch (const BadIndex& error) {
        if (!model.operator_counts().contains("ai.onnx.ml.OneHotEncoder")) throw;
        throw UsageError("a category is unknown to the model's OneHotEncoder, or {}", error.what());
      } catch (const KernelFailure& failure) {
        if (!avoid(failure, selector)) throw;
        stages.clear();
        wide_stages.clear();
      } catch (const OutOfMemory&) {
        if (std::exchange(has_made_room, true) || !(wide_stages.make_room() || stages.make_room())) throw;
      }
    }
  }

  const Model model;
  const Device device;
  const EngineOptions options;
  Stages stages;
  Stages wide_stages;
  std::atomic<const Stages*> last_stages = &stages;

 private:
  std::shared_ptr<const Selector> current_selector() {
    const std::scoped_lock lock(mutex_);
    return selector_;
  }

  /// Whether there is now another selector than the one that led to the failure.
  bool avoid(const KernelFailure& failure, const std::shared_ptr<const Selector>& failed) {
    if (const std::scoped_lock lock(mutex_); selector_ == failed) {
      Selector next = *failed;
      if (!next.avoid(failure)) return false;
      selector_ = std::make_shared<const Selector>(std::move(next));
    }
    const std::string_view message = failure.what();
    options.log(Severity::Warning, fmt::format("{}; trying another", message.substr(0, message.find(":\n"))));
    return true;
  }

  std::optional<std::vector<Dimension>> dimensions_of(const std::string& input) const {
    const std::vector<PortDeclaration> ports = model.inputs();
    const auto port = std::ranges::find(ports, input, &PortDeclaration::name);
    return port != ports.end() ? port->shape : std::nullopt;
  }

  Graph import(const AnyTensors& inputs, const std::vector<Extents>& shapes, Staging& staging) const {
    const std::vector<PortDeclaration> ports = model.inputs();
    const auto declared_type = [&](const AnyNamedTensor& input) {
      const auto port = std::ranges::find(ports, input.name, &PortDeclaration::name);
      return port == ports.end() || port->key_type ? type_of(input.tensor) : port->type;
    };
    const auto is_pixels = [&](const AnyNamedTensor& input) { return type_of(input.tensor) != declared_type(input); };
    const bool takes_first = !options.normalization.is_empty() && std::ranges::none_of(inputs, is_pixels);

    ImportRequest request{.outputs = options.outputs,
                          .staging = &staging,
                          .decode_image = decoded_pixels,
                          .most_nodes = options.most_nodes,
                          .observe = options.observe};
    for (const AnyNamedTensor& input : inputs) {
      request.inputs.push_back(
          {.name = input.name, .shape = shapes[request.inputs.size()], .type = type_of(input.tensor)});
      const bool is_normalized = takes_first ? &input == inputs.data() : is_pixels(input);
      if (!is_normalized) continue;
      request.inputs.back().prepare = [&](Value given) {
        // The model's name belongs to the tensor that the model sees.
        given.builder().graph()[given.id()].name.clear();
        return normalized(given, declared_type(input), options.normalization);
      };
    }
    if (options.amend) options.amend(request);
    Graph graph = model.import(request);
    return options.detection ? with_detections(std::move(graph), staging, *options.detection, options.log)
                             : std::move(graph);
  }

  std::atomic<bool> has_overflowed_ = false;
  std::mutex mutex_;
  std::shared_ptr<const Selector> selector_;
  Planner planner_;
};

Engine::Engine(Model model, Device device, EngineOptions options)
    : implementation_(std::make_shared<Implementation>(std::move(model), std::move(device), std::move(options))) {}

AnyTensors Engine::run(const AnyTensors& inputs, const std::vector<std::string>& staying) const {
  return implementation_->with_recipe(inputs, [&](Stages& stages, const StageRecipe& recipe) {
    implementation_->last_stages = &stages;
    return stages.run(inputs, staying, recipe);
  });
}

NamedTensors Engine::run(const NamedTensors& inputs) const { return as_on_host(run(as_any(inputs), {})); }

NamedTensors Engine::run(const NamedTensors& inputs, const std::function<void()>& inputs_read) const {
  // Up to here, a copy on the host is quicker than a wait for the device.
  constexpr size_t kMostBytesOnHost = 128 << 10;
  AnyTensors copies;
  for (const auto& [name, tensor] : inputs) {
    const std::span<const std::byte> bytes = tensor.bytes();
    if (bytes.size() > kMostBytesOnHost) {
      copies.push_back({name, to_device(device(), tensor)});
    } else {
      copies.push_back({name, Tensor::from_bytes(tensor.type(), tensor.shape(), {bytes.begin(), bytes.end()})});
    }
  }
  inputs_read();
  return as_on_host(run(copies, {}));
}

Graph Engine::import(const NamedTensors& inputs) const {
  const AnyTensors any = as_any(inputs);
  return implementation_->with_recipe(
      any, [&](Stages& stages, const StageRecipe& recipe) { return stages.whole_graph(any, recipe); });
}

std::vector<const StagePlan*> Engine::plans() const { return implementation_->last_stages.load()->plans(); }

std::optional<StagePlan> Engine::sole_plan() const {
  const Stages& stages = implementation_->stages;
  if (implementation_->last_stages != &stages || !stages.was_one_stage()) return std::nullopt;
  return *stages.plans().front();
}

std::vector<LayerProfile> Engine::profile(int64_t runs) const {
  constexpr int64_t kMostRuns = 25;
  std::vector<LayerProfile> layers;
  for (const StagePlan* plan : plans()) {
    const double start_ms = layers.empty() ? 0 : layers.back().start_ms + layers.back().ms;
    for (const LayerProfile& layer : plan->executable.profile(static_cast<int>(std::min(runs, kMostRuns)))) {
      layers.push_back(layer);
      layers.back().start_ms += start_ms;
    }
  }
  return layers;
}

const Model& Engine::model() const { return implementation_->model; }
const Device& Engine::device() const { return implementation_->device; }
const EngineOptions& Engine::options() const { return implementation_->options; }

}  // namespace infer
