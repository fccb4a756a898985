// The kernels see the root as LINES lines of LENGTH elements, each shared by LANES work-items, and use these:
//
//   OWN(operandN)(line, place, ARGUMENTS)   an element of the root's operand N
//   VALUE                                   the type of operand 0
//   AT(line, place)                         a pointer to an element of the root
//   LOAD(pointer), STORE(value, pointer)    read and write there
//   FOLD(left, right)                       the operation's scalar function

#include "gpu_backend/lines/line_kernels.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "embedded/cumulative.hpp"
#include "embedded/scatter.hpp"
#include "embedded/sort.hpp"
#include "embedded/sorted_scatter.hpp"
#include "gpu_backend/codegen/emitter.hpp"
#include "gpu_backend/codegen/scalar.hpp"
#include "graph/analysis/lines.hpp"

namespace infer {
namespace {

/// The places of a line that one work-group sorts by itself.
constexpr int64_t kSortChunk = 2048;
/// The most updates that a lane goes through in one launch, which then takes a few milliseconds at worst.
constexpr int64_t kScatterSlice = 1 << 14;

class LineWriter {
 public:
  LineWriter(const Problem& problem, bool is_shared)
      : problem_(problem),
        is_shared_(is_shared),
        root_(problem.graph[problem.region.root]),
        axis_(line_axis(root_).value_or(0)),
        length_(root_.shape[axis_]),
        lines_(element_count(root_.shape) / length_),
        snippet_(snippet_with_operands(problem.graph, problem.region)) {
    auto& definitions = snippet_.definitions;
    snippet_.define_size("LINES", lines_);
    snippet_.define_size("LENGTH", length_);
    snippet_.define_size("STRIDE", element_count(std::span(root_.shape).subspan(axis_ + 1)));
    definitions["VALUE"] = compute_type(problem.graph[root_.inputs[0]].type);
    definitions["AT(line, place)"] = "(out + (line / STRIDE * LENGTH + (place)) * STRIDE + line % STRIDE)";
    definitions["LOAD(pointer)"] = load_expression(root_.storage.type, 1, "pointer");
    const std::array value{std::string("value")};
    definitions["STORE(value, pointer)"] = store_statement(root_.storage.type, value, "pointer") +
                                           (problem.region.checks_halves ? overflow_check(value) : "");
    define_operand(0, root_.shape);
  }

  GridKernel scatter(const Scatter& parameters) && {
    const Extents& updates = problem_.graph[root_.inputs[2]].shape;
    define_operand(1, updates);
    define_operand(2, updates);
    define_fold(parameters.function);
    snippet_.define_size("UPDATES", updates[axis_]);
    if (parameters.is_sorted) return sorted_scatter(updates[axis_]);
    // Every lane reads all of its line's indices, so there are only as many as fill the device.
    const int64_t size = lanes(128);
    const int64_t shares = std::clamp<int64_t>(is_shared_ ? problem_.device.compute_units * size / lines_.typical() : 1,
                                               1, length_.typical());
    snippet_.define_size("LANES", shares);
    return finish(kScatterSource, shares, size);
  }

  GridKernel cumulative(const Cumulative& parameters) && {
    define_fold(parameters.function);
    snippet_.definitions["IDENTITY"] = literal(root_.type, identity_of({parameters.function}, root_.type));
    const int64_t size = lanes(std::min<int64_t>(length_.typical(), 256));
    snippet_.define("LANES", size);
    return finish(kCumulativeSource, size, size);
  }

  GridKernel sort(const Sort& parameters) && {
    snippet_.define("DESCENDING", parameters.descending ? 1 : 0);
    const int64_t size = lanes(std::min<int64_t>(length_.typical(), 512));
    snippet_.define("LANES", size);
    snippet_.define("CHUNK", kSortChunk);
    int64_t chunks = 1;
    int64_t rounds = 1;
    for (int64_t level = 1; chunks * kSortChunk < length_; chunks *= 2) rounds += ++level;
    snippet_.define_size("CHUNKS", chunks);
    GridKernel kernel = finish(kSortSource, chunks * size, size);
    kernel.rounds = rounds;
    return kernel;
  }

 private:
  GridKernel sorted_scatter(Extent updates) {
    const int64_t size = lanes(128);
    const int64_t shares =
        std::clamp<int64_t>(problem_.device.compute_units * size * 8 / lines_.typical(), 1, kScatterSlice);
    snippet_.define_size("LANES", shares);
    snippet_.define("SLICE", kScatterSlice);
    GridKernel kernel = finish(kSortedScatterSource, shares, size);
    kernel.rounds = 1 + ceil_div(updates, kScatterSlice);
    return kernel;
  }

  int64_t lanes(int64_t wanted) const {
    const int64_t most = is_shared_ ? problem_.device.largest_work_group : 1;
    return static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(wanted, most)));
  }

  /// The operand broadcasts to `shape`.
  void define_operand(size_t which, Extents shape) {
    const Node& operand = problem_.graph[root_.inputs[which]];
    Emitter emitter(problem_.graph, problem_.region);
    const Extent length = std::exchange(shape[axis_], 1);
    Coordinates position = unflatten(emitter.source().variable("line", lines_), shape);
    position[axis_] = emitter.source().variable("place", length);
    const Names names =
        emitter.values(root_.inputs[which], {{.position = broadcast_position(position, operand.shape)}});
    snippet_.definitions["INDEX"] = emitter.source().index_type();
    snippet_.text +=
        fmt::format("INLINE {} OWN(operand{})(INDEX line, INDEX place, PARAMETERS) {{\n{}  return {};\n}}\n",
                    compute_type(operand.type), which, emitter.source().text(), names[0]);
  }

  void define_fold(std::optional<Function> function) {
    const std::array<std::string, 2> operands{"left", "right"};
    snippet_.definitions["FOLD(left, right)"] =
        function ? "(" + call(*function, root_.type, root_.type, operands) + ")" : "right";
  }

  GridKernel finish(std::string_view source, int64_t lanes, int64_t group_size) {
    snippet_.define("GROUP_SIZE", group_size);
    snippet_.text += source;
    return {std::move(snippet_), ceil_div(lines_ * lanes, group_size), group_size};
  }

  const Problem& problem_;
  bool is_shared_;  ///< Whether a line has many lanes, or one.
  const Node& root_;
  int axis_;
  Extent length_;
  Extent lines_;
  Snippet snippet_;
};

template <bool is_shared>
Kernel generate(const Problem& problem) {
  const Node& root = problem.graph[problem.region.root];
  if (const auto* scatter = root.as<Scatter>()) return LineWriter(problem, is_shared).scatter(*scatter);
  if (const auto* sort = root.as<Sort>()) return LineWriter(problem, is_shared).sort(*sort);
  return LineWriter(problem, is_shared).cumulative(*root.as<Cumulative>());
}

}  // namespace

bool has_many_updates(const Graph& graph, ValueId scatter, const DeviceInfo& device) {
  // A CPU gives each line one lane, which goes through the updates once.
  if (device.kind == DeviceInfo::Kind::Cpu) return false;
  const Extent updates = graph[graph[scatter].inputs[2]].shape[graph[scatter].as<Scatter>()->axis];
  // An open size gets a second plan only where the launch would be long.
  return updates > (updates.is_open() ? kScatterSlice : kSortChunk / 2);
}

std::vector<Configuration> line_kernels(const Problem& problem) {
  if (!line_axis(problem.graph[problem.region.root])) return {};
  const Configuration alone{.name = "lines alone", .generate = generate<false>};
  const Configuration shared{.name = "lines shared", .generate = generate<true>};
  if (problem.device.kind == DeviceInfo::Kind::Cpu) return {alone, shared};
  return {shared, alone};
}

}  // namespace infer
