// An instance or a group norm has few rows, and each spans an image. A work-group for each leaves most of a device
// idle, and where channels are innermost it uses a sliver of each line that it reads. So one kernel reads each channel
// in pieces, and gives each piece's sum and its squares about its own mean. The rows' totals follow from those without
// cancellation, and the rest of the norm is a map. A norm that the device does in one kernel stays whole. The global
// pooling of a large image is summed in pieces too.

#include <algorithm>
#include <map>
#include <set>

#include "graph/analysis/image_norms.hpp"
#include "graph/analysis/moments.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

constexpr int64_t kPiecePixels = 128;
/// A warp sums a smaller image sooner than two kernels would.
constexpr int64_t kFewestPooledPixels = 2048;

bool follows_convolution(Value value) { return follows_convolution(value.builder().graph(), value.id()); }

/// How many elements of a row belong to one channel, if the rows of `sum` are channels or groups of them.
std::optional<Extent> pixels_of(Value sum) {
  const Value x = sum.input(0);
  const std::vector<int> axes = sum.node().as<Reduce>()->axes;
  if (sum.type() != DataType::F32 || sum.node().is_constant || x.rank() < 3 || axes.empty() ||
      x.rank() != axes[0] + std::ssize(axes) || !surely_less(0, x.size())) {
    return std::nullopt;
  }
  const Extent length = x.size() / sum.size();
  if (axes[0] == 1 && follows_convolution(x)) return length / x.extent(1);
  if (axes[0] != 2) return std::nullopt;
  const Value rows = reshape(x, {x.extent(0), x.extent(1), length});
  const bool is_one_group = axes.size() == 1 && surely_equal(x.extent(1), 1);
  // In a group, the coordinate that the row's number moves is also moved by each run of pixels.
  for (const Index& index : rows.node().is<View>() ? rows.node().as<View>()->source : Coordinates()) {
    for (const auto& [factor, atom] : index.terms()) {
      const bool is_channel = atom->kind == Index::Atom::Kind::Quotient && atom->left == Index::variable(2, length);
      if (is_channel && (is_one_group || index.depends_on(1)) && surely_multiple(length, atom->divisor))
        return atom->divisor;
    }
  }
  return axes.size() > 1 || follows_convolution(x) ? std::optional(length) : std::nullopt;
}

/// The statistics of a norm's pieces, shaped like its rows.
struct Pieces {
  Value sums;
  Value squares;
  Value counts;
};

/// As [images, pieces, kPiecePixels, channels], with zeros past the last pixel.
Value cut_into_pieces(Value x, Extent pixels) {
  const Extent channels = x.size() / x.extent(0) / pixels;
  const Extents shape{x.extent(0), ceil_div(pixels, kPiecePixels), kPiecePixels, channels};
  const Coordinates at = coordinates_of(shape);
  const Index pixel = at[1] * kPiecePixels + at[2];
  return view(reshape(x, {x.extent(0), channels, pixels}), shape, {{at[0], at[3], pixel}, {{pixel, pixels}}, 0.0});
}

/// One value for each piece, shaped like the rows of `sum`.
Value as_rows_of(Value sum, Value pieces) {
  Extents rows = sum.shape();
  rows.back() = pieces.size() / sum.size();
  return reshape(transpose(pieces, {0, 2, 3, 1}), rows);
}

Pieces pieces_of(Value sum, Extent pixels) {
  const Value x = sum.input(0);
  const Extent count = ceil_div(pixels, kPiecePixels);
  const auto counts_at = [&](const Extents& shape, const Index& piece) {
    const Index elements = min(Index(pixels) - piece * kPiecePixels, kPiecePixels);
    return surely_multiple(pixels, kPiecePixels) ? x.builder().scalar(x.type(), kPiecePixels)
                                                 : cast(iota(x.builder(), shape, elements), x.type());
  };

  const Value cut = cut_into_pieces(x, pixels);
  const Coordinates at = coordinates_of(cut.shape());
  const Index pixel = at[1] * kPiecePixels + at[2];
  const Value sums = reduce(Function::Add, cut, {2}, true);
  Value centred = cut - sums / counts_at(sums.shape(), at[1]);
  if (!surely_multiple(pixels, kPiecePixels)) {
    centred = where(less(iota(x.builder(), cut.shape(), pixel - pixels), 0), centred, 0);
  }
  const Value both = concat({sums, reduce(Function::Add, centred * centred, {2}, true)}, 2);
  x.builder().graph()[both.id()].storage.layout = Layout::innermost(both.rank(), 1);

  const Value first = as_rows_of(sum, slice(both, 2, 0, 1));
  return {first, as_rows_of(sum, slice(both, 2, 1, 1)),
          counts_at(first.shape(), coordinates_of(first.shape()).back() % count)};
}

/// As [images, channels, pixels], if a reduction pools whole images whose channels are innermost.
std::optional<Value> pooled_images(Value reduction) {
  const Value x = reduction.input(0);
  const std::vector<int> axes = reduction.node().as<Reduce>()->axes;
  if (x.rank() < 3 || std::ssize(axes) != x.rank() - 2 || !surely_less(0, x.size())) return std::nullopt;
  const Extent pixels = element_count(reduced_extents(*reduction.node().as<Reduce>(), x.shape()));
  if (axes.front() == 2 && follows_convolution(x)) return reshape(x, {x.extent(0), x.extent(1), pixels});
  if (axes.front() != 1 || axes.back() != x.rank() - 2 || x.rank() == 3) return std::nullopt;
  return transposed(reshape(x, {x.extent(0), pixels, x.extent(-1)}));
}

/// The reduction itself, unless it is the global pooling of a large image.
Value pooled_in_pieces(Value reduction) {
  if (reduction.node().as<Reduce>()->function != Function::Add || reduction.type() != DataType::F32 ||
      reduction.node().is_constant) {
    return reduction;
  }
  const std::optional<Value> images = pooled_images(reduction);
  if (!images || images->extent(2).typical() < kFewestPooledPixels) return reduction;
  const Value sums = reduce(Function::Add, cut_into_pieces(*images, images->extent(2)), {2}, true);
  // Channels stay innermost, so that neighbouring work-items read neighbours.
  reduction.builder().graph()[sums.id()].storage.layout = Layout({{0}, {2}, {1}, {3}});

  const Reduce pooling = *reduction.node().as<Reduce>();
  Extents shape = reduction.input(0).shape();
  for (const int axis : pooling.axes) shape[axis] = 1;
  shape[pooling.axes.back()] = sums.extent(1);
  const Value pieces = pooling.axes.front() == 2 ? transpose(sums, {0, 2, 3, 1}) : sums;
  return reduce(Function::Add, reshape(pieces, shape), pooling.axes, pooling.keep_axes);
}

class StatisticsSplitter {
 public:
  StatisticsSplitter(const Graph& graph, const Target& target) : graph_(graph), is_statistic_(graph.size()) {
    const Uses uses(graph);
    for (ValueId value = 0; value < graph.size(); ++value) {
      const std::optional<ValueId> sum = sum_before_squares(graph, value);
      if (!sum) continue;
      const std::optional<ImageNorm> norm = image_norm_from(graph, uses, *sum);
      if (norm && target.fuses_norm(graph, *norm)) {
        whole_.insert({*sum, value});
      } else {
        pieces_[*sum];
      }
    }
  }

  Value operator()(Value copy, ValueId original) {
    Graph& result = copy.builder().graph();
    const ValueId first_new = result.size();
    const Value replacement = replace(copy, original);
    for (ValueId value = first_new; value < result.size(); ++value) {
      if (!result[value].is_constant) result[value].precision = graph_[original].precision;
    }
    // They are too few for halves to save anything.
    const Node& node = graph_[original];
    const auto is_like_statistic = [&](ValueId input) {
      return is_statistic_[input] && surely_same_shape(graph_[input].shape, node.shape);
    };
    const bool is_of_norm = pieces_.contains(original) || sum_before_squares(graph_, original);
    is_statistic_[original] =
        (replacement != copy && is_of_norm) || (node.is<Map>() && std::ranges::any_of(node.inputs, is_like_statistic));
    if (is_statistic_[original]) result[replacement.id()].storage.type = node.type;
    return replacement;
  }

 private:
  Value replace(Value copy, ValueId original) {
    if (!copy.node().is<Reduce>() || whole_.contains(original)) return copy;
    const std::vector<int> axes = copy.node().as<Reduce>()->axes;
    const auto total = [&](Value terms) { return reduce(Function::Add, terms, axes, true); };
    if (pieces_.contains(original)) {
      const std::optional<Extent> pixels = pixels_of(copy);
      if (!pixels || pixels->typical() < kFewestNormPixels) return copy;
      return total(pieces_[original].emplace(pieces_of(copy, *pixels)).sums);
    }
    const std::optional<ValueId> sum = sum_before_squares(graph_, original);
    if (!sum) return pooled_in_pieces(copy);
    if (!pieces_[*sum]) return copy;
    // With a mean of its own, this kernel need not wait for the other.
    const auto [sums, squares, counts] = *pieces_[*sum];
    const Value divisor = copy.input(0).input(0).input(1).input(1);
    const Value mean = total(sums) / divisor;
    const Value distance = sums / counts - mean;
    return total(squares + distance * distance * counts);
  }

  const Graph& graph_;
  std::map<ValueId, std::optional<Pieces>> pieces_;  ///< By each norm's first sum.
  std::set<ValueId> whole_;                          ///< The sums of the norms that are one kernel.
  std::vector<bool> is_statistic_;
};

}  // namespace

Graph split_statistics(const Graph& graph, const Target& target) {
  return rewrite(graph, StatisticsSplitter(graph, target));
}

}  // namespace infer
