#include "gpu_backend/executable.hpp"

#include <algorithm>
#include <list>
#include <optional>

#include "gpu_backend/hopper/machine/tile_machine.hpp"
#include "gpu_backend/runtime/constants.hpp"
#include "gpu_backend/runtime/device_memory.hpp"
#include "gpu_backend/runtime/grid_program.hpp"
#include "gpu_backend/runtime/transfer.hpp"

namespace infer {
namespace {

// As in prelude.cl.
constexpr cl_uint kTimedOut = 1;
constexpr cl_uint kBadIndex = 2;

struct TileLaunch {
  int first_layer;
  int end_layer;
};
using Launch = std::variant<GridLaunch, TileLaunch>;

std::vector<Launch> join_tile_launches(const std::vector<Launch>& separate) {
  std::vector<Launch> joined;
  for (const Launch& launch : separate) {
    auto* previous = joined.empty() ? nullptr : std::get_if<TileLaunch>(&joined.back());
    if (const auto* tiles = std::get_if<TileLaunch>(&launch); tiles != nullptr && previous != nullptr) {
      previous->end_layer = tiles->end_layer;
    } else {
      joined.push_back(launch);
    }
  }
  return joined;
}

LayerProfile describe(const Graph& graph, const Step& step) {
  const Node& root = graph[step.region.root];
  return {.problem = problem_name(graph, step.region),
          .origins = origins_of(graph, step.region),
          .kernel = step.configuration,
          .precision = std::array{"f32", "tf32", "f16", "int8"}.at(static_cast<size_t>(step.arithmetic)),
          .layout = root.storage.layout.name(root.shape.size()),
          .work = work_of(graph, step.region)};
}

double median(std::vector<double> values) {
  std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
  return values[values.size() / 2];
}

}  // namespace

struct SharedParts::Contents {
  KernelLibrary kernels;
  ConstantPool constants;
};

SharedParts::SharedParts() : contents_(std::make_shared<Contents>()) {}

class Executable::Implementation {
 public:
  Implementation(Device device, const Selector& selector, const Graph& graph, Steps steps,
                 const ExecutionOptions& options, SharedParts::Contents& shared)
      : device_(std::move(device)),
        context_(device_.context()),
        options_(options),
        memory_(context_, graph, steps),
        status_(context_.upload(std::array<std::byte, sizeof(cl_uint)>{})) {
    const auto locate = [&](ValueId value) {
      return graph[value].is_constant ? Location{constants_[value]} : memory_[value];
    };
    const GridProgram program(context_, selector.options(), graph, steps, shared.kernels);
    constants_.load(context_, graph, steps, shared.constants,
                    [&](const Step& step) { program.bind(step, locate, status_).enqueue(context_.queue()); });

    std::vector<TileMachine::Layer> tile_layers;
    for (Step& step : steps.each_inference) {
      layers_.push_back(describe(graph, step));
      if (auto* tiles = std::get_if<TileLayer>(&step.kernel)) {
        const auto number = static_cast<int>(tile_layers.size());
        separate_.emplace_back(TileLaunch{number, number + 1});
        tile_layers.push_back({step.region, std::move(*tiles)});
      } else {
        separate_.emplace_back(program.bind(step, locate, status_));
      }
    }
    if (!tile_layers.empty()) tile_machine_.emplace(context_, tile_layers, locate, status_);
    launches_ = options.share_launches ? join_tile_launches(separate_) : separate_;

    const auto place = [&](const Port& port) {
      return DeviceTensor{locate(port.value), graph[port.value].type, graph[port.value].shape};
    };
    std::ranges::transform(graph.inputs, std::back_inserter(inputs_), place);
    std::ranges::transform(graph.outputs, std::back_inserter(outputs_), place);
    outputs_.push_back({{status_}, DataType::U32, {}});
  }

  void submit(std::span<const Tensor> inputs, size_t unchanged) {
    if (idle_.empty()) idle_.emplace_back(context_, inputs_, outputs_);
    idle_.front().pack(inputs, unchanged);
    enqueue_with_copies(idle_.front(), !pending_.empty());
    pending_.splice(pending_.end(), idle_, idle_.begin());
  }

  std::vector<Tensor> collect() {
    idle_.splice(idle_.begin(), pending_, pending_.begin());
    Transfer& transfer = idle_.front();
    std::vector<Tensor> outputs = transfer.unpack();
    const auto reports = [&](cl_uint fault) { return (to_integer(outputs.back().at(0)) & fault) != 0; };
    if (reports(kTimedOut)) {
      // In launches of their own, layers find all that they wait for done.
      launches_ = separate_;
      enqueue_with_copies(transfer, false);
      outputs = transfer.unpack();
    }
    if (reports(kTimedOut)) throw DeviceError("a kernel timed out on {}", context_.info().name);
    if (reports(kBadIndex)) throw UsageError("an index that comes from the inputs lies outside its tensor");
    outputs.pop_back();
    return outputs;
  }

  void enqueue() {
    if (options_.poison_memory) memory_.poison();
    for (const Launch& launch : launches_) enqueue(launch, context_.queue(), nullptr);
  }

  void finish() const { context_.queue().finish(); }

  std::vector<LayerProfile> profile(int runs) {
    finish();
    const cl::CommandQueue queue = context_.profiling_queue();
    std::vector<std::vector<double>> times(separate_.size());
    for (int run = 0; run < std::max(runs, 1); ++run) {
      std::vector<cl::Event> events(separate_.size());
      for (size_t which = 0; which < events.size(); ++which) enqueue(separate_[which], queue, &events[which]);
      queue.finish();
      for (size_t which = 0; const cl::Event& event : events) {
        const cl_ulong nanoseconds =
            event.getProfilingInfo<CL_PROFILING_COMMAND_END>() - event.getProfilingInfo<CL_PROFILING_COMMAND_START>();
        times[which++].push_back(static_cast<double>(nanoseconds) / 1e6);
      }
    }
    std::vector<LayerProfile> layers = layers_;
    double clock = 0;
    for (size_t which = 0; LayerProfile & layer : layers) {
      layer.start_ms = clock;
      layer.ms = median(times[which++]);
      clock += layer.ms;
    }
    return layers;
  }

  int64_t launches() const { return std::ssize(launches_); }
  int64_t device_bytes() const { return memory_.bytes() + (tile_machine_ ? tile_machine_->device_bytes() : 0); }
  int64_t borrowed_bytes() const { return constants_.borrowed_bytes(); }

 private:
  void enqueue(const Launch& launch, const cl::CommandQueue& queue, cl::Event* event) {
    if (const auto* grid = std::get_if<GridLaunch>(&launch)) {
      grid->enqueue(queue, event);
    } else if (tile_machine_) {
      tile_machine_->enqueue(queue, std::get<TileLaunch>(launch).first_layer, std::get<TileLaunch>(launch).end_layer,
                             event);
    }
  }

  void enqueue_with_copies(Transfer& transfer, bool overlaps) {
    transfer.send(overlaps);
    enqueue();
    transfer.fetch();
    context_.queue().enqueueFillBuffer(status_, cl_uint{0}, 0, sizeof(cl_uint));
  }

  Device device_;
  const Context& context_;
  ExecutionOptions options_;
  DeviceMemory memory_;
  Constants constants_;
  cl::Buffer status_;
  std::optional<TileMachine> tile_machine_;
  std::vector<Launch> separate_;  ///< One for each layer.
  std::vector<Launch> launches_;
  std::vector<LayerProfile> layers_;
  std::vector<DeviceTensor> inputs_;
  std::vector<DeviceTensor> outputs_;  ///< The status comes last.
  std::list<Transfer> idle_;
  std::list<Transfer> pending_;  ///< Oldest first.
};

Executable::Executable(const Device& device, const Selector& selector, const Graph& graph,
                       const ExecutionOptions& options, const SharedParts& shared)
    : implementation_(translating_errors([&] {
        return std::make_unique<Implementation>(device, selector, graph, generate_steps(graph, selector), options,
                                                *shared.contents_);
      })) {}

Executable::Executable(Executable&& other) noexcept = default;
Executable& Executable::operator=(Executable&& other) noexcept = default;
Executable::~Executable() = default;

void Executable::submit(std::span<const Tensor> inputs, size_t unchanged) {
  translating_errors([&] { implementation_->submit(inputs, unchanged); });
}

std::vector<Tensor> Executable::collect() {
  return translating_errors([&] { return implementation_->collect(); });
}

std::vector<Tensor> Executable::run(std::span<const Tensor> inputs, size_t unchanged) {
  submit(inputs, unchanged);
  return collect();
}

void Executable::enqueue() {
  translating_errors([&] { implementation_->enqueue(); });
}

void Executable::finish() {
  translating_errors([&] { implementation_->finish(); });
}

std::vector<LayerProfile> Executable::profile(int runs) {
  return translating_errors([&] { return implementation_->profile(runs); });
}

int64_t Executable::launches() const { return implementation_->launches(); }
int64_t Executable::device_bytes() const { return implementation_->device_bytes(); }
int64_t Executable::borrowed_bytes() const { return implementation_->borrowed_bytes(); }

}  // namespace infer
