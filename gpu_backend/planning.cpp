#include "gpu_backend/planning.hpp"

#include <utility>

#include "gpu_backend/runtime/plan.hpp"

namespace infer {

std::shared_ptr<const Plan> make_plan(Graph graph, const Selector& selector, std::shared_ptr<const Symbols> symbols) {
  Plan plan{.symbols = std::move(symbols),
            .graph = std::move(graph),
            .device = selector.device(),
            .options = selector.options()};
  plan.steps = generate_steps(plan.graph, selector);
  for (const Node& node : plan.graph.nodes) {
    plan.bytes.push_back(node.is_stored || node.is<Input>() ? node.stored_bytes() : Extent());
  }
  return std::make_shared<const Plan>(std::move(plan));
}

}  // namespace infer
