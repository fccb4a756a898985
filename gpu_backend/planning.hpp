#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "gpu_backend/selector.hpp"
#include "graph/sizes/symbols.hpp"

namespace infer {

/// All that is compiled for a graph. It needs no open device.
struct Plan;

/// `graph` has been through the passes, with `selector` as their target. Its open extents are of `symbols`.
std::shared_ptr<const Plan> make_plan(Graph graph, const Selector& selector,
                                      std::shared_ptr<const Symbols> symbols = nullptr);

/// As bytes that only this build can read. Of the `known` tensors they hold only the places in that list.
std::string archive_plan(const Plan& plan, std::span<const Tensor> known);
std::shared_ptr<const Plan> plan_from_archive(std::string_view bytes, std::span<const Tensor> known);

}  // namespace infer
