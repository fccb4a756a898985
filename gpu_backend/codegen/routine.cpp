#include "gpu_backend/codegen/routine.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "gpu_backend/codegen/scalar.hpp"
#include "graph/analysis/walk.hpp"

namespace infer {
namespace {

/// Work on constants runs once, and unless it is large takes longer to build than to run.
bool shares_code(const Graph& graph, const Region& region) {
  constexpr int64_t kMostElements = 1 << 22;
  constexpr size_t kMostInputs = 32;
  const Node& root = graph[region.root];
  return root.is_constant && element_count(root.shape) <= kMostElements && region.inputs.size() <= kMostInputs;
}

Routine finish(const Graph& graph, const Region& region, Emitter& emitter, Extent items, int lanes) {
  Routine routine{snippet_with_operands(graph, region), items, lanes, emitter.accesses(),
                  emitter.source().takes_numbers()};
  routine.snippet.definitions["INDEX"] = emitter.source().index_type();
  routine.snippet.define("LANES", lanes);
  for (const uint32_t number : emitter.source().numbers()) routine.snippet.add_number(number);
  routine.snippet.text =
      fmt::format("INLINE void OWN(item)(INDEX item, uint lane, __local float* scratch, PARAMETERS) {{\n{}}}\n",
                  emitter.source().text());
  return routine;
}

/// How many of a value's stored elements, up to 16 bytes of them, differ only along its innermost axis.
int64_t run_length(const Node& node) {
  const Layout& layout = node.storage.layout;
  const Extent size = layout.size(node.shape);
  int64_t length = common_factor(size, std::min<int64_t>(is_byte(node.type) ? 16 : 8, 16 / size_of(node.storage.type)));
  for (; length > 1; length /= 2) {
    const Index start = Index::variable(0, size / length) * length;
    const Coordinates first = layout.position(node.shape, start);
    const Coordinates last = layout.position(node.shape, start + (length - 1));
    if (std::ranges::equal(first, last, [](const Index& a, const Index& b) { return (b - a).is_constant(); })) break;
  }
  return length;
}

/// The points of a value that lie at `count` offsets from `start` on.
Points stored_points(const Node& node, const Index& start, int64_t count) {
  Points points;
  for (int64_t lane = 0; lane < count; ++lane) {
    points.push_back(point_inside(node.storage.layout.position(node.shape, start + lane), node.shape));
  }
  return points;
}

int64_t registers_for(const Node& node, int64_t elements) { return ceil_div(elements * size_of(node.storage.type), 4); }

class RowWriter {
 public:
  RowWriter(const Graph& graph, const Region& region, const RowSharing& sharing)
      : graph_(graph),
        region_(region),
        first_(graph[region.reductions[0]]),
        extents_(reduced_extents(*first_.as<Reduce>(), graph[first_.inputs[0]].shape)),
        sharing_(sharing),
        emitter_(graph, region,
                 sharing.exchange == Exchange::Shuffles && graph[region.root].precision == Precision::F16
                     ? FunctionAccuracy::OfHalves
                     : FunctionAccuracy::Full) {}

  Routine write() {
    if (shares_code(graph_, region_)) emitter_.source().take_numbers_as_arguments(kMostNumberArguments);
    const Node& root = graph_[region_.root];
    const bool joins_totals = root.is<Concat>();
    const bool has_rows = stores_rows(graph_, region_);
    const bool is_along_rows = has_rows || rows_are_contiguous();
    Node rows = has_rows || joins_totals ? first_ : root;
    // It is the loads that should be whole vectors.
    if (joins_totals) rows.storage = {DataType::F16};
    const int64_t side_by_side = is_along_rows ? sharing_.rows : run_length(rows);
    const Extent items = ceil_div(rows.storage.layout.size(rows.shape), side_by_side);
    const Index start = emitter_.source().variable("item", items) * side_by_side;
    lane_ = emitter_.source().variable("lane", sharing_.lanes);
    run_ = is_along_rows ? int64_t{common_factor(extents_.back(), 8)} : 1;
    rows_ = stored_points(rows, start, side_by_side);

    for (const ValueId reduction : region_.reductions) reduce(reduction);
    if (has_rows) {
      // No compiler moves a load past a store, so each piece would wait for its own gains.
      if (sharing_.lanes > 1 && holds_rows())
        each_piece([&](const Points& points, const Condition&) { emitter_.values(region_.root, points); });
      each_piece([&](const Points& points, const Condition&) { emitter_.store(points); });
    } else {
      emitter_.source().open("if (lane == 0)");
      joins_totals ? store_joined_totals() : emitter_.store_padded(rows_, start);
      emitter_.source().close();
    }
    Routine routine = finish(graph_, region_, emitter_, items, sharing_.lanes);
    routine.rows = side_by_side;
    return routine;
  }

 private:
  void store_joined_totals() {
    const Node& root = graph_[region_.root];
    for (int64_t part = 0; part < std::ssize(root.inputs); ++part) {
      Points points = rows_;
      for (Point& point : points) point.position[root.as<Concat>()->axis] = part;
      emitter_.store(points);
    }
  }

  /// Whether a step along a row is a step in memory, as far as the first reduction's operand shows.
  bool rows_are_contiguous() const {
    const Extents& shape = graph_[first_.inputs[0]].shape;
    ValueId operand = first_.inputs[0];
    while (!graph_[operand].is_stored && graph_[operand].is<Map>() &&
           surely_same_shape(graph_[graph_[operand].inputs[0]].shape, shape)) {
      operand = graph_[operand].inputs[0];
    }
    const std::optional<Element> element = stored_element(graph_, operand, coordinates_of(shape));
    const auto strides = element ? element->offset.strides(static_cast<int>(shape.size())) : std::nullopt;
    const int axis = first_.as<Reduce>()->axes.back();
    return strides ? surely_equal((*strides)[axis], 1) : axis + 1 == std::ssize(shape);
  }

  int64_t most_held() const { return sharing_.held_elements / (run_ * std::ssize(rows_)); }
  bool holds_rows() const {
    return ceil_div(element_count(extents_) / run_, sharing_.lanes).range().high <= most_held();
  }

  /// Calls `body` with each piece of the rows that this lane owns, row by row, and the condition that it exists.
  void each_piece(const std::function<void(const Points&, const Condition&)>& body) {
    const Extent runs = element_count(extents_) / run_;
    Extent steps = ceil_div(runs, sharing_.lanes);
    // Lanes that share an open row hold as much as the longest one would give them.
    if (sharing_.lanes > 1 && holds_rows()) steps = steps.range().high;
    emitter_.repeat(steps, most_held(), [&](const Index& step) {
      const Index run = step * sharing_.lanes + lane_;
      const Condition exists = conjunction({{run, runs}}, {});
      Points points;
      for (const auto& [position, guard] : rows_) {
        for (int64_t element = 0; element < run_; ++element) {
          const Coordinates along = unflatten(run * run_ + element, extents_);
          points.push_back({reduce_position(*first_.as<Reduce>(), position, along), conjunction(guard, exists)});
        }
      }
      body(points, exists);
    });
  }

  void reduce(ValueId reduction) {
    const Node& node = graph_[reduction];
    SourceWriter& source = emitter_.source();
    const Names totals = emitter_.start_totals(node.type, identity_of(*node.as<Reduce>(), node.type), rows_.size());
    const auto fold = [&](const std::string& total, const std::string& value) {
      return total + " = " + call(node.as<Reduce>()->function, node.type, node.type, std::array{total, value});
    };
    each_piece([&](const Points& points, const Condition& exists) {
      for (size_t which = 0; const std::string& name : emitter_.values(node.inputs[0], points)) {
        source.line("if ({}) {};", source.format(exists), fold(totals[which++ / run_], name));
      }
    });
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (sharing_.lanes > 1) exchange(node.type, totals[row], fold(totals[row], "other"));
      emitter_.bind(reduction, rows_[row].position, totals[row]);
    }
  }

  /// Leaves the total over all lanes in each of them.
  void exchange(DataType type, const std::string& total, const std::string& fold_other) {
    SourceWriter& source = emitter_.source();
    source.line("#pragma unroll");
    source.open("for (uint distance = LANES / 2; distance > 0; distance /= 2)");
    if (sharing_.exchange == Exchange::Shuffles && !is_float(type)) {
      source.line("const {} other = shuffle_integer_xor({}, distance);", compute_type(type), total);
    } else if (sharing_.exchange == Exchange::Shuffles) {
      source.line("const float other = shuffle_xor({}, distance);", total);
    } else {
      source.line("const float other = exchange_xor({}, distance, lane, scratch);", total);
    }
    source.line("{};", fold_other);
    source.close();
  }

  const Graph& graph_;
  const Region& region_;
  const Node& first_;
  Extents extents_;
  RowSharing sharing_;
  Emitter emitter_;
  Index lane_;
  int64_t run_ = 1;  ///< The neighbouring elements of a row that a lane takes at once.
  Points rows_;
};

}  // namespace

Routine elementwise_routine(const Graph& graph, const Region& region, FunctionAccuracy accuracy, LaterItems later) {
  const Node& root = graph[region.root];
  const int64_t length = run_length(root);
  const Extent items = root.storage.layout.size(root.shape) / length;
  Emitter emitter(graph, region, accuracy);
  SourceWriter& source = emitter.source();
  if (shares_code(graph, region)) source.take_numbers_as_arguments(kMostNumberArguments);
  const auto name_of_item = [](int64_t which) { return fmt::format("item{}", which); };
  std::vector starts{source.variable("item", items) * length};
  for (int64_t which = 1; which < later.most; ++which)
    starts.push_back(source.variable(name_of_item(which), items) * length);

  // No compiler moves a load past a store, so all the values come first. The first item's show how many more fit.
  emitter.values(region.root, stored_points(root, starts[0], length));
  int64_t registers = registers_for(root, length);
  for (const Access& access : emitter.accesses()) registers += registers_for(graph[access.value], access.width);
  const int64_t count = std::clamp<int64_t>(
      std::min(ceil_div(items.typical(), later.busy_items), later.registers / registers), 1, later.most);
  for (int64_t which = 1; which < count; ++which) {
    source.line("const {0} {1} = min(item + {2}, ({0})({3}));", source.index_type(), name_of_item(which),
                source.format_extent(which * later.distance), source.format_extent(items - 1));
    emitter.values(region.root, stored_points(root, starts[which], length));
  }
  for (const Index& start : std::span(starts).first(count))
    emitter.store_padded(stored_points(root, start, length), start);
  Routine routine = finish(graph, region, emitter, items, 1);
  routine.items_at_once = count;
  return routine;
}

std::optional<Extent> stride_of_reading(const Graph& graph, const Region& region) {
  const Node& root = graph[region.root];
  if (!region.products.empty() || !region.reductions.empty() || root.is_constant) return std::nullopt;
  const Layout& layout = root.storage.layout;
  // Another order has to save a good part of the reads.
  double least = 0.9 * traffic(graph, walks_of(graph, region, layout).inputs);
  std::optional<Extent> best;
  for (int axis = 0; axis < root.rank(); ++axis) {
    if (root.shape[axis].typical() < 2) continue;
    Coordinates neighbour(root.rank());
    neighbour[axis] = 1;
    const Extent stride = layout.offset(root.shape, neighbour).constant_part();
    const double bytes = traffic(graph, walks_of(graph, region, Layout::innermost(root.rank(), axis)).inputs);
    if (bytes < least && stride.typical() >= kRunLength && surely_multiple(stride, run_length(root)) &&
        surely_multiple(layout.size(root.shape), stride)) {
      least = bytes;
      best = stride;
    }
  }
  return best;
}

Routine transposing_routine(const Graph& graph, const Region& region, Extent stride) {
  const Node& root = graph[region.root];
  const int64_t length = run_length(root);
  const Extent rows = root.storage.layout.size(root.shape) / stride;
  const int64_t height = length == 1 ? 8 : 4;
  const Extents blocks{ceil_div(rows, height), stride / length};
  const auto at_most = [&](int axis, int64_t count) { return std::min(blocks[axis].range().high, count); };
  const Layout patches({{0}, {1}, {0, at_most(0, 16)}, {1, at_most(1, 8)}});

  Emitter emitter(graph, region);
  SourceWriter& source = emitter.source();
  Coordinates block = patches.position(blocks, source.variable("item", patches.size(blocks)));
  source.open(fmt::format("if ({})", source.format(conjunction(inside(block, blocks), {}))));
  for (size_t axis = 0; Index & place : block) {
    place = source.variable(source.define(source.index_type(), source.format(place)), blocks[axis++]);
  }
  const auto start = [&](int64_t row) { return (block[0] * height + row) * stride + block[1] * length; };
  // Asked for by columns first, the loads become vectors too.
  Points columns;
  for (int64_t element = 0; element < length * height; ++element) {
    columns.push_back(stored_points(root, start(element % height) + element / height, 1)[0]);
  }
  emitter.values(region.root, columns);
  for (int64_t row = 0; row < height; ++row) emitter.store(stored_points(root, start(row), length));
  source.close();
  return finish(graph, region, emitter, patches.size(blocks), 1);
}

Routine strip_routine(const Graph& graph, const Region& region, int64_t pixels, int64_t channels) {
  Extents counts = graph[region.root].shape;
  counts[1] /= channels;
  counts.back() = ceil_div(counts.back(), pixels);
  const Layout order = Layout::innermost(static_cast<int>(counts.size()), 1);
  Emitter emitter(graph, region);
  const Coordinates strip = order.position(counts, emitter.source().variable("item", element_count(counts)));
  Points points;
  for (int64_t element = 0; element < pixels * channels; ++element) {
    Coordinates position = strip;
    position[1] = position[1] * channels + element % channels;
    position.back() = position.back() * pixels + element / channels;
    points.push_back(point_inside(std::move(position), graph[region.root].shape));
  }
  emitter.store(points);
  return finish(graph, region, emitter, element_count(counts), 1);
}

bool reduces_rows(const Graph& graph, const Region& region) {
  if (region.reductions.empty() || !region.products.empty() || row_length(graph, region) == 0) return false;
  // A group norm's root may have the shape of its image.
  return !stores_rows(graph, region) || graph[region.root].shape == graph[graph[region.reductions[0]].inputs[0]].shape;
}

bool reduces_floats(const Graph& graph, const Region& region) {
  return std::ranges::all_of(region.reductions,
                             [&](ValueId value) { return compute_type(graph[value].type) == "float"; });
}

bool suits_elementwise(const Graph& graph, const Region& region) {
  constexpr int64_t kLongestShortRow = 32;
  return region.reductions.size() == 1 && row_length(graph, region).typical() <= kLongestShortRow &&
         graph[region.root].shape == graph[region.reductions[0]].shape;
}

Extent row_length(const Graph& graph, const Region& region) {
  const Node& first = graph[region.reductions[0]];
  return element_count(reduced_extents(*first.as<Reduce>(), graph[first.inputs[0]].shape));
}

bool stores_rows(const Graph& graph, const Region& region) {
  return !graph[region.root].is<Concat>() && graph[region.root].shape != graph[region.reductions[0]].shape;
}

Routine row_routine(const Graph& graph, const Region& region, const RowSharing& sharing) {
  return RowWriter(graph, region, sharing).write();
}

}  // namespace infer
