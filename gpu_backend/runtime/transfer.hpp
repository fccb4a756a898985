#pragma once

#include <memory>
#include <span>
#include <vector>

#include "gpu_backend/runtime/context.hpp"
#include "graph/data/tensor.hpp"

namespace infer {

/// An input's or an output's place on the device.
struct DeviceTensor {
  Location location;
  DataType type;
  Shape shape;
};

/// The copies of one inference, through pinned host memory: a GPU moves that several times as fast, and meanwhile
/// leaves the host free. A Transfer serves one inference after another.
class Transfer {
 public:
  Transfer(const Context& context, std::span<const DeviceTensor> inputs, std::span<const DeviceTensor> outputs);

  /// Copies tensors of the inputs' types and shapes to pinned memory, but for the first `skipped`.
  void pack(std::span<const Tensor> inputs, size_t skipped);
  /// Queues their way to the inputs' places. While an earlier inference still reads those, `overlaps` takes the
  /// tensors to the device at once, and leaves only a short copy for afterwards.
  void send(bool overlaps);
  /// Queues the outputs' way back.
  void fetch();
  /// Waits for them.
  std::vector<Tensor> unpack() const;

 private:
  struct Parcel {
    DeviceTensor tensor;
    size_t bytes;
    std::shared_ptr<std::byte> pinned;
    cl::Buffer landing;  ///< Made when an input first overlaps.
  };

  const Context& context_;
  std::vector<Parcel> inputs_;
  std::vector<Parcel> outputs_;
  size_t skipped_ = 0;
  cl::Event fetched_;
};

}  // namespace infer
