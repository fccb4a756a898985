#include "gpu_backend/runtime/plan.hpp"

#include <utility>

namespace infer {

Plan make_plan(Graph graph, const Selector& selector) {
  Plan plan{.graph = std::move(graph), .options = selector.options()};
  plan.steps = generate_steps(plan.graph, selector);
  plan.memory = lay_out_memory(plan.graph, plan.steps.each_inference, selector.device());
  return plan;
}

}  // namespace infer
