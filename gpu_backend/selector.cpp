#include "gpu_backend/selector.hpp"

#include <algorithm>
#include <array>
#include <regex>
#include <sstream>
#include <tuple>
#include <utility>

#include "gpu_backend/ampere/mma_gemm.hpp"
#include "gpu_backend/codegen/dot_routine.hpp"
#include "gpu_backend/codegen/product_functions.hpp"
#include "gpu_backend/forest/forest_kernels.hpp"
#include "gpu_backend/lines/line_kernels.hpp"
#include "gpu_backend/portable/families.hpp"
#include "gpu_backend/tiles/families.hpp"
#include "graph/analysis/four_bits.hpp"
#include "graph/analysis/image_windows.hpp"
#include "graph/analysis/partners.hpp"
#include "graph/analysis/pointwise.hpp"

namespace infer {
namespace {

/// For the operations that the Emitter cannot compute.
constexpr std::array kFamiliesOfOneOperation{line_kernels, forest_kernels, recurrence_tiles, recurrent_steps};
/// For all others, the most specialised first.
constexpr std::array kFamilies{dots_tiles,        queries_tiles,      strip_tiles,      product_tiles, attention_tiles,
                               routine_tiles,     dot_kernels,        mma_gemm,         panel_gemm,    matrix_vector,
                               depthwise_kernels, direct_kernels,     winograd_kernels, tiled_gemm,    sub_group_gemm,
                               row_kernels,       transposing_kernel, plain_kernel};

std::string describe(const Node& node) {
  return fmt::format("{} {} {}", name_of(node.storage.type), shape_text(node.shape),
                     node.storage.layout.name(node.shape.size()));
}

/// Reads it from the end of a problem's name: "to f32 1x16x4x4 bfyx".
Shape result_shape_in(const std::string& problem) {
  std::istringstream words(problem.substr(problem.rfind(',') + 1));
  std::string word;
  words >> word >> word;
  Shape shape;
  for (int64_t extent = 0; words >> extent; words.ignore()) shape.push_back(extent);
  return shape;
}

std::optional<Layout> forced_layout(const KernelOptions& options, const Graph& graph, ValueId product, bool weights) {
  const std::optional<NamedLayout>& name = options.layout;
  const Node& node = graph[product];
  if (!name || name->is_for_weights() != weights || name->is_for_matrices() != node.is<MatMul>()) return std::nullopt;
  return name->at_rank(weights ? graph[node.inputs[1]].rank() : node.rank());
}

}  // namespace

std::string problem_name(const Graph& graph, const Region& region) {
  std::string name;
  for (const ValueId input : region.inputs) {
    if (!graph[input].is_constant) name += describe(graph[input]) + ", ";
  }
  for (const ValueId member : region.members) {
    const Node& node = graph[member];
    if (node.is_constant) continue;
    name += name_of(node.operation);
    if (node.is_product()) name += " " + shape_text(graph[node.inputs[1]].shape);
    if (node.is_product() && node.precision == Precision::F16) name += " f16";
    if (node.is_product() && node.precision == Precision::TF32) name += " tf32";
    if (packed_weights(graph, member)) name += " int4";
    name += ", ";
  }
  return name + "to " + describe(graph[region.root]);
}

std::string family_of(const std::string& configuration) {
  const size_t size = configuration.find_first_of("0123456789");
  return size == std::string::npos ? configuration : configuration.substr(0, configuration.rfind(' ', size));
}

std::string_view name_of(Precision precision) {
  return std::array{"f32", "tf32", "f16", "int8"}.at(static_cast<size_t>(precision));
}

Selector::Selector(DeviceInfo device, KernelOptions options)
    : device_(std::move(device)), options_(std::move(options)) {}

// This comes to 2 µs on an H100, and to about 5 on a CPU.
double Selector::launch_cost() const { return static_cast<double>(device_.compute_units) * (32 << 10); }

Target::Preference Selector::preference(const Graph& graph, ValueId product) const {
  if (const auto layout = forced_layout(options_, graph, product, false)) return {.result = *layout, .is_forced = true};
  if (graph[product].is<MatMul>() && four_bit_matrix(graph, graph[product].inputs[1])) return {};
  if (recomputes_operands(graph, product)) return {};
  if (has_tile_machine(device_, options_)) {
    if (const std::optional<Preference> wanted = product_tile_preference(graph, product, device_)) return *wanted;
  }
  const Node& node = graph[product];
  return {.result = node.is<Conv>() ? Layout::innermost(node.rank(), 1) : Layout(),
          .depth_parts = tiled_gemm_parts(graph, product, device_, options_)};
}

bool Selector::has_attention_tiles() const {
  return has_tile_machine(device_, options_) && !failed_.contains(attention_name(device_));
}

bool Selector::fuses(const Graph& graph, const Attention& attention) const {
  return recomputes_operands(graph, attention.result) ||
         (has_attention_tiles() && suits_attention_tiles(graph, attention, device_));
}

bool Selector::has_norm_tiles() const {
  const bool is_wanted = options_.preferred.empty() || options_.preferred == kTileMachineName ||
                         options_.preferred == kNormTilesName ||
                         options_.preferred.starts_with(architecture_of(device_).name);
  return has_tile_machine(device_, options_) && is_wanted && !failed_.contains(kNormTilesName);
}

bool Selector::fuses_norm(const Graph& graph, const ImageNorm& norm) const {
  return has_norm_tiles() && suits_norm_tiles(graph, norm, device_);
}

int64_t Selector::head_multiple(const Graph& graph, const Attention& attention) const {
  // A decoder's step would copy its whole cache.
  const bool is_step = surely_at_most(graph[attention.scores].shape.end()[-2], kMostDotRows);
  return has_attention_tiles() && !is_step && fits_attention_tiles(graph, attention, device_) ? kHeadMultiple : 1;
}

int64_t Selector::unit_multiple(const Graph& graph, ValueId recurrence) const {
  const bool may_stay = has_tile_machine(device_, options_) && graph[recurrence].storage.type == DataType::F16;
  return may_stay ? kUnitMultiple : 1;
}

bool Selector::recomputes_operands(const Graph& graph, ValueId product) const {
  // Any other kernel that is asked for needs its operands stored.
  const bool is_wanted = options_.preferred.empty() || options_.preferred.starts_with(kTileMachineName);
  if (!has_tile_machine(device_, options_) || !is_wanted || options_.layout) return false;
  const std::optional<Attention> attention = match_attention(graph, product);
  return attention && has_few_queries(graph, *attention) ? true : suits_dots_tiles(graph, product, device_, options_);
}

bool Selector::needs_other_kernel(const Graph& graph, ValueId product) const {
  const bool is_wanted = options_.preferred.empty() || options_.preferred.starts_with(architecture_of(device_).name);
  return !has_tile_machine(device_, options_) || !is_wanted || options_.layout || recomputes_operands(graph, product) ||
         packed_weights(graph, product);
}

bool Selector::sums_rows(const Graph& graph, ValueId product) const {
  // Folding a norm changes the weights.
  if (options_.sharing == WeightSharing::Strict) return false;
  // Any other kernel would sum the rows again for each result.
  return !needs_other_kernel(graph, product) && product_tiles_sum_rows(graph, product, device_);
}

int64_t Selector::moment_columns(const Graph& graph, const Region& region) const {
  if (region.products.size() != 1 || !sums_rows(graph, region.products[0])) return 0;
  return moment_columns_of_tiles({graph, region, device_, options_}, configurations(graph, region).front().name);
}

bool Selector::holds_partners(const Graph& graph, ValueId product, int64_t distance) const {
  return !needs_other_kernel(graph, product) && product_tiles_hold_partners(graph, product, distance, device_);
}

bool Selector::has_product_tiles(const Graph& graph, const Region& region) const {
  const auto is_apart = [&](ValueId product) { return needs_other_kernel(graph, product); };
  return std::ranges::none_of(region.products, is_apart) && !product_tiles({graph, region, device_, options_}).empty();
}

bool Selector::joins_products(const Graph& graph, const Region& region) const {
  return (region.products.size() == 2 || partner_distance(graph, region) || windows_after_product(graph, region)) &&
         has_product_tiles(graph, region);
}

bool Selector::reads_parts(const Graph& graph, const Region& region) const {
  return region.products.size() == 1 && source_parts(graph, region.products[0]) && has_product_tiles(graph, region);
}

bool Selector::may_read_parts(const Graph& graph, ValueId product) const {
  return !needs_other_kernel(graph, product) && product_tiles_read_parts(graph, product, device_);
}

bool Selector::sorts_updates(const Graph& graph, ValueId scatter) const {
  return has_many_updates(graph, scatter, device_);
}

bool Selector::is_tuned(const Graph& graph, const Region& region) const {
  return !options_.tuning.empty() && options_.tuning.contains(problem_name(graph, region));
}

bool Selector::is_tuned_alone(const Graph& graph, ValueId product) const {
  const Node& node = graph[product];
  if (options_.tuning.empty() || node.shape.is_open()) return false;
  // It has no layouts yet.
  const std::string weights = shape_text(graph[node.inputs[1]].shape);
  const std::string members = node.is<Conv>() ? fmt::format(".*conv {}[ ,].*", weights)
                                              : fmt::format("[^,]*, (view, )*matmul {}( [^,]*)?, (add, )?", weights);
  const std::regex name(fmt::format("{}to [^ ]* {} .*", members, shape_text(node.shape)));
  return std::ranges::any_of(options_.tuning, [&](const auto& entry) { return std::regex_match(entry.first, name); });
}

Target::Choice Selector::select(const Graph& graph, const Region& region) const {
  const Configuration best = configurations(graph, region).front();
  return {best.name, best.weights, best.arithmetic, best.second_weights};
}

std::vector<Configuration> Selector::configurations(const Graph& graph, const Region& region) const {
  std::vector<Configuration> all;
  const auto add = [&](Family family) {
    std::ranges::move(family({graph, region, device_, options_}), std::back_inserter(all));
  };
  std::ranges::for_each(kFamiliesOfOneOperation, add);
  if (graph[region.root].moment_columns != 0 || partner_distance(graph, region) || windows_after_product(graph, region))
    add(product_tiles);
  if (has_norm_tiles()) add(norm_tiles);
  if (all.empty()) std::ranges::for_each(kFamilies, add);
  if (region.products.size() == 1 && graph[region.products[0]].precision == Precision::Int8) {
    for (Configuration& one : all) one.arithmetic = Precision::Int8;
  }
  if (region.products.size() == 1 && packed_weights(graph, region.products[0])) {
    std::erase_if(all, [](const Configuration& one) { return one.needs_weights; });
    for (Configuration& one : all) one.weights.reset();
  } else if (const auto layout = region.products.size() == 1 ? forced_layout(options_, graph, region.products[0], true)
                                                             : std::nullopt) {
    std::erase_if(all, [](const Configuration& one) { return one.needs_weights; });
    const DataType type = weights_by_step(graph, region.products[0], 1).type;
    for (Configuration& one : all) one.weights = {type, *layout};
  }
  const auto tuned = options_.tuning.find(problem_name(graph, region));
  std::ranges::stable_sort(all, {}, [&](const Configuration& one) {
    const bool is_chosen = tuned != options_.tuning.end() && tuned->second == one.name;
    return std::tuple(failed_.contains(one.name) || failed_.contains(family_of(one.name)),
                      one.name != options_.preferred, !one.name.starts_with(options_.preferred), !is_chosen,
                      one.is_long_shot);
  });
  return all;
}

std::vector<std::string> Selector::configuration_names(const Graph& graph, const Region& region) const {
  std::vector<std::string> names;
  std::ranges::transform(configurations(graph, region), std::back_inserter(names), &Configuration::name);
  return names;
}

Configuration Selector::configuration(const Graph& graph, const Region& region) const {
  std::vector<Configuration> all = configurations(graph, region);
  std::erase_if(all, [&](const Configuration& one) {
    return one.needs_weights && graph[graph[region.products[0]].inputs[1]].storage != one.weights;
  });
  const auto named = std::ranges::find(all, graph[region.root].kernel, &Configuration::name);
  return named != all.end() ? *named : all.front();
}

bool Selector::avoid(const KernelFailure& failure) {
  // All the families of the tile machine are one program. Without its own, Hopper is one of the GPUs before it.
  const std::string& name = failure.configuration();
  const bool is_tile_machine = name.starts_with(kTileMachineName) || name.starts_with(architecture_of(device_).name);
  if (is_tile_machine && !has_teams(name)) {
    if (device_.cuda_capability != 90) return std::exchange(device_.runs_tiles, false);
    device_.cuda_capability = 89;
    return true;
  }
  if (failure.group_limit() == 0) return failed_.insert(failure.configuration()).second;
  return std::exchange(device_.largest_work_group, failure.group_limit()) > failure.group_limit();
}

void Selector::pin_tuned_sizes(const Graph& graph) const {
  std::set<Shape> tuned;
  for (const auto& [problem, configuration] : options_.tuning) tuned.insert(result_shape_in(problem));
  for (const Node& node : graph.nodes) {
    if (!node.shape.is_open()) continue;
    // A comparison that holds leaves the guards that pin.
    if (std::ranges::any_of(tuned, [&](const Shape& shape) { return node.shape == shape; })) {
      static_cast<void>(Shape(node.shape));
    }
  }
}

}  // namespace infer
