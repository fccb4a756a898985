#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gpu_backend/driver/context.hpp"
#include "gpu_backend/runtime/steps.hpp"

namespace infer {

/// The constants that are on a device, each under a key made of its data and of the kernels that computed it.
using ConstantPool = std::map<std::string, std::weak_ptr<const Location>>;

/// The constants that a graph's inferences read. Graphs of one model for different shapes share them through a pool.
class Constants {
 public:
  /// Takes those that it can from `pool`, and adds the others to it: uploaded, or else computed by `run`, which finds
  /// its operands here. Those that only served to compute others are released as soon as they have. The rest
  /// lie in as few buffers as the device allows.
  void load(const Context& context, const Graph& graph, const Steps& steps, ConstantPool& pool,
            const std::function<void(const Step&)>& run);

  const Location& operator[](ValueId value) const { return *locations_.at(value); }
  /// Of the buffers that they lie in, which may hold other graphs' constants too.
  const std::map<cl_mem, int64_t>& buffer_sizes() const { return buffer_sizes_; }

 private:
  bool contains(ValueId value) const { return locations_.contains(value); }

  std::map<ValueId, std::shared_ptr<const Location>> locations_;
  /// Large tensors are known by their address, which must not pass to others while a key is made of it.
  std::vector<Tensor> sources_;
  std::map<cl_mem, int64_t> buffer_sizes_;
};

}  // namespace infer
