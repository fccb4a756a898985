#include "passes/pipeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "graph/analysis/verifier.hpp"
#include "graph/error.hpp"
#include "passes/passes.hpp"

namespace infer {
namespace {

struct Job {
  Graph graph;
  const Target& target;
  const PassOptions& options;
};

struct Pass {
  std::string_view name;
  Graph (*run)(Job&);  ///< It may take the job's graph.
  /// What takes its place when it is disabled.
  Graph (*skip)(Job&) = [](Job& job) { return job.graph; };
};

// Fusion comes before layouts, so that no reorder parts a convolution from its epilogue. Weights come last, because a
// kernel's configuration names their layout.
const std::array kPasses{
    Pass{"fold-positions", [](Job& job) { return fold_positions(job.graph); }},
    Pass{"simplify", [](Job& job) { return simplify(job.graph); }},
    Pass{"avoid-doubles", [](Job& job) { return avoid_doubles(job.graph, job.target); }},
    Pass{"sort-updates", [](Job& job) { return sort_updates(job.graph, job.target); }},
    Pass{"split-phases", [](Job& job) { return split_phases(job.graph, job.options); }},
    Pass{"sort-phases", [](Job& job) { return sort_phases(job.graph); }},
    Pass{"move-views", [](Job& job) { return move_views(job.graph); }},
    Pass{"extend-epilogues", [](Job& job) { return extend_epilogues(job.graph); }},
    Pass{"fold-scales", [](Job& job) { return fold_scales(job.graph); }},
    Pass{"quantize", [](Job& job) { return quantize(job.graph, job.options); }},
    Pass{"fold-dequantization", [](Job& job) { return fold_dequantization(job.graph); }},
    Pass{"fold-requantization", [](Job& job) { return fold_requantization(job.graph); }},
    Pass{"skip-unread", [](Job& job) { return skip_unread(job.graph); }},
    Pass{"merge-products", [](Job& job) { return merge_products(std::move(job.graph), job.target); }},
    Pass{"merge-shortcuts", [](Job& job) { return merge_shortcuts(job.graph, job.target); }},
    Pass{"share-joins", [](Job& job) { return share_joins(job.graph); }},
    Pass{"assign-precision", [](Job& job) { return assign_precision(job.graph, job.options); }},
    Pass{"split-statistics", [](Job& job) { return split_statistics(job.graph, job.target); }},
    Pass{"pad-heads", [](Job& job) { return pad_heads(job.graph, job.target); }},
    Pass{"fold-rotations", [](Job& job) { return fold_rotations(std::move(job.graph), job.target); }},
    Pass{"pad-cells", [](Job& job) { return pad_cells(job.graph, job.target); }},
    Pass{"absorb-padding", [](Job& job) { return absorb_padding(job.graph, job.target); }},
    Pass{"repeat-channels", [](Job& job) { return repeat_channels(job.graph, job.target); }},
    Pass{"pack-channels", [](Job& job) { return pack_channels(job.graph, job.target); }},
    Pass{"split-depth", [](Job& job) { return split_depth(job.graph, job.target); }},
    Pass{"fuse", [](Job& job) { return fuse(job.graph, job.target); }, [](Job& job) { return store_all(job.graph); }},
    Pass{"keep-packed", [](Job& job) { return keep_packed(job.graph); }},
    Pass{"recompute-operands", [](Job& job) { return recompute_operands(job.graph, job.target); }},
    Pass{"spare-outputs", [](Job& job) { return spare_outputs(std::move(job.graph), job.target); }},
    Pass{"select-layouts", [](Job& job) { return select_layouts(job.graph, job.target); }},
    Pass{"place-parts", [](Job& job) { return place_parts(job.graph, job.target); }},
    Pass{"fold-norms", [](Job& job) { return fold_norms(std::move(job.graph), job.target); }},
    Pass{"join-products", [](Job& job) { return join_products(std::move(job.graph), job.target); }},
    Pass{"select-kernels", [](Job& job) { return select_kernels(job.graph, job.target); }},
    Pass{"reorder-weights", [](Job& job) { return reorder_weights(job.graph, job.target); }},
};

void require_pass(std::string_view name) {
  if (std::ranges::find(kPasses, name, &Pass::name) == kPasses.end()) {
    throw UsageError("there is no pass \"{}\". The passes are: {}", name, fmt::join(pass_names(), ", "));
  }
}

}  // namespace

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names(kPasses.size());
  std::ranges::transform(kPasses, names.begin(), &Pass::name);
  return names;
}

Graph run_passes(Graph graph, const Target& target, const PassOptions& options) {
  std::ranges::for_each(options.disabled, require_pass);
  if (!options.stop_after.empty()) require_pass(options.stop_after);

  Job job{std::move(graph), target, options};
  verify(job.graph, "import");
  for (const Pass& pass : kPasses) {
    job.graph = options.disables(pass.name) ? pass.skip(job) : pass.run(job);
    verify(job.graph, pass.name);
    if (pass.name == options.stop_after) break;
  }
  return std::move(job.graph);
}

}  // namespace infer
