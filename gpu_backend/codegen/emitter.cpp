#include "gpu_backend/codegen/emitter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <stdexcept>
#include <utility>

#include "gpu_backend/codegen/scalar.hpp"
#include "graph/analysis/contraction.hpp"
#include "graph/analysis/open_extents.hpp"

namespace infer {
namespace {

/// Those for which prelude.cl has a quicker form.
constexpr std::array kApproximated{Function::Exp, Function::Erf, Function::Sigmoid, Function::Divide, Function::Sqrt};

bool needs_wide_indices(const Graph& graph, const Region& region) {
  // Half of what fits, since an expression can run past its tensor before a guard stops it.
  constexpr int64_t kLimit = int64_t{1} << 30;
  const auto is_large = [&](ValueId value) {
    const Node& node = graph[value];
    const Reach reach = node.is<Iota>() ? node.as<Iota>()->index.reach() : Reach{};
    return node.storage.layout.size(node.shape) >= kLimit || reach.high >= kLimit || reach.low <= -kLimit;
  };
  return std::ranges::any_of(region.members, is_large) || std::ranges::any_of(region.inputs, is_large);
}

/// Whether it is x * sigmoid(x), with that sigmoid computed on the way.
bool is_silu(const Graph& graph, const Node& node) {
  if (!node.is(Function::Multiply)) return false;
  const Node& gate = graph[node.inputs[1]];
  return gate.is(Function::Sigmoid) && !gate.is_stored && gate.inputs[0] == node.inputs[0];
}

bool never_holds(const Condition& condition) { return std::ranges::any_of(condition, &Bound::never_holds); }

/// The same condition, but equal for the points of a vector wherever its bounds fall between vectors.
Condition in_whole_vectors(Condition condition) {
  for (auto& [index, extent] : condition) {
    if (index.constant_part().is_open()) continue;
    const int64_t start = index.constant_part();
    int64_t width = 16;
    while (width > 1 && !(surely_multiple(extent, width) && (index - start).is_multiple_of(width))) width /= 2;
    index = index - (start & (width - 1));
  }
  return condition;
}

std::vector<Index> offsets_of(const Node& node, const Points& points) {
  std::vector<Index> offsets;
  for (const Point& point : points) offsets.push_back(node.offset(point.position));
  return offsets;
}

/// How many points from `first` on make one aligned vector under one guard.
int vector_width(DataType type, const std::vector<Index>& offsets, const Points& points, size_t first) {
  const int widest = is_byte(type) ? 16 : 8;
  int width = 1;
  for (int wider = 2; wider <= widest && first + wider <= points.size() && offsets[first].is_multiple_of(wider);
       wider *= 2) {
    for (int lane = width; lane < wider; ++lane) {
      if (offsets[first + lane] != offsets[first] + lane || points[first + lane].guard != points[first].guard) {
        return width;
      }
    }
    width = wider;
  }
  return width;
}

}  // namespace

Point point_inside(Coordinates position, const Extents& shape, const Condition& guard) {
  Condition both = conjunction(guard, inside(position, shape));
  return {std::move(position), std::move(both)};
}

Emitter::Emitter(const Graph& graph, const Region& region, FunctionAccuracy accuracy)
    : graph_(graph),
      region_(region),
      accuracy_(accuracy),
      source_(needs_wide_indices(graph, region), symbols_of(graph, region)) {}

Names Emitter::values(ValueId value, const Points& points) {
  const Node& node = graph_[value];
  const auto remember = [&](const Point& point, std::string name) {
    known_[{value, point}] = {std::move(name), source_.depth()};
  };
  Points missing;
  std::set<Point> asked;
  for (const Point& point : points) {
    if (known_.contains({value, point})) continue;
    if (const auto bound = bound_.find({value, broadcast_position(point.position, node.shape)});
        bound != bound_.end()) {
      remember(point, bound->second);
    } else if (never_holds(point.guard) || element_count(node.shape) == 0) {
      remember(point, literal(node.type, 0.0));
    } else if (asked.insert(point).second) {
      missing.push_back(point);
    }
  }
  if (!missing.empty()) {
    const Names computed = node.is_stored && value != region_.root ? load(value, missing) : compute(value, missing);
    for (size_t which = 0; which < missing.size(); ++which) remember(missing[which], computed[which]);
  }
  Names names;
  for (const Point& point : points) names.push_back(known_.at({value, point}).name);
  return names;
}

Names Emitter::values_or_zero(ValueId value, const Points& points) {
  Names names = values(value, points);
  if (graph_[value].is_stored && value != region_.root) return names;
  const DataType type = graph_[value].type;
  for (size_t which = 0; which < points.size(); ++which) {
    names[which] = choose(type, points[which].guard, names[which], literal(type, 0.0));
  }
  return names;
}

void Emitter::bind(ValueId value, const Coordinates& position, const std::string& name) {
  // Along an axis of extent 1 all positions are the same, and the first one bound is the one inside the tensor.
  bound_.try_emplace({value, broadcast_position(position, graph_[value].shape)}, name);
}

Names Emitter::compute(ValueId value, const Points& points) {
  const Node& node = graph_[value];
  if (node.is<Map>()) return map(node, points);
  if (node.is<View>()) return view(node, points);
  if (node.is<Reduce>()) return reduce(node, points);
  if (node.is_product()) return contract(value, points);
  if (node.is<Concat>()) return concat(node, points);
  if (node.is<Gather>()) return gather(node, points);
  if (node.is<Reorder>()) return reorder(node, points);
  if (node.is_literal())
    return Names(points.size(), source_.format_literal(node.type, node.as<Constant>()->tensor.at(0)));
  if (!node.is<Iota>()) throw std::logic_error(name_of(node.operation) + " cannot be computed inside a kernel");
  Names names;
  for (const Point& point : points) {
    const Index index = node.as<Iota>()->index.substitute(point.position);
    names.push_back(source_.define(compute_type(node.type), source_.format_signed(index)));
  }
  return names;
}

/// Gives zero where a guard fails.
Names Emitter::load(ValueId value, const Points& points) {
  const Node& node = graph_[value];
  const std::vector<Index> offsets = offsets_of(node, points);
  const auto operand = std::ranges::find(region_.inputs, value) - region_.inputs.begin();
  Names names;
  while (names.size() < points.size()) {
    const size_t first = names.size();
    const int width = vector_width(node.type, offsets, points, first);
    accesses_.push_back({value, offsets[first], width});

    const std::string type = fmt::format("{}{}", compute_type(node.type), width == 1 ? "" : std::to_string(width));
    const Condition& guard = points[first].guard;
    const std::string holds = guard.empty() ? "" : source_.define("bool", source_.format(guard));
    const auto guarded = [&](const std::string& expression, std::string_view zero_type) {
      return guard.empty() ? expression : fmt::format("{} ? {} : ({})0", holds, expression, zero_type);
    };
    const auto read = [&](std::string_view pointer, const std::string& offset) {
      return load_expression(node.storage.type, width, fmt::format("{} + ({})", pointer, offset));
    };
    const std::string offset = source_.format(offsets[first]);
    std::string name;
    if (value == region_.overwritten) {
      // The pointers are `restrict`, and the elements outside the guard are other work-items' to write.
      name = source_.define(type, guarded(read("out", offset), type));
    } else {
      // Where the guard fails the load goes to the start: a branch round it would keep it from overlapping the others.
      name = source_.define(type, read(fmt::format("in{}", operand), guarded(offset, "uint")));
      if (!guard.empty()) name = source_.define(type, guarded(name, type));
    }
    for (int lane = 0; lane < width; ++lane) names.push_back(width == 1 ? name : fmt::format("{}.s{:x}", name, lane));
  }
  return names;
}

Names Emitter::broadcast_values(ValueId value, Points points) {
  for (Point& point : points) point.position = broadcast_position(point.position, graph_[value].shape);
  return values(value, points);
}

Names Emitter::map(const Node& node, const Points& points) {
  if (node.as<Map>()->may_stay_wide) return values(node.inputs[0], points);
  const bool may_approximate = accuracy_ == FunctionAccuracy::OfHalves && compute_type(node.type) == "float";
  if (may_approximate && is_silu(graph_, node)) {
    Names names = values(node.inputs[0], points);
    for (std::string& name : names) name = source_.define("float", fmt::format("approximate_silu({})", name));
    return names;
  }
  std::vector<Names> arguments(points.size());
  for (const ValueId input : node.inputs) {
    for (size_t which = 0; std::string & name : broadcast_values(input, points)) {
      arguments[which++].push_back(std::move(name));
    }
  }
  const Function function = node.as<Map>()->function;
  const bool approximates = may_approximate && std::ranges::count(kApproximated, function) != 0;
  Names names;
  for (const Names& operands : arguments) {
    const std::string result = approximates
                                   ? fmt::format("approximate_{}({})", name_of(function), fmt::join(operands, ", "))
                                   : call(function, graph_[node.inputs.back()].type, node.type, operands);
    names.push_back(source_.define(compute_type(node.type), result));
  }
  return names;
}

Names Emitter::reorder(const Node& node, const Points& points) {
  Names names = values(node.inputs[0], points);
  // The tensor cores would truncate weights, which adds up over the layers.
  if (node.is_constant && node.precision == Precision::TF32) {
    for (std::string& name : names) name = source_.define("float", fmt::format("round_to_tf32({})", name));
  }
  return names;
}

Names Emitter::view(const Node& node, const Points& points) {
  const View& view = *node.as<View>();
  std::vector<Condition> conditions;
  Points sources;
  for (const auto& [position, guard] : points) {
    conditions.push_back(in_whole_vectors(substitute(view.condition, position)));
    sources.push_back({substitute(view.source, position), conjunction(guard, conditions.back())});
  }
  Names names = values(node.inputs[0], sources);
  for (size_t which = 0; which < points.size(); ++which) {
    names[which] = choose(node.type, conditions[which], names[which], literal(node.type, view.fill));
  }
  return names;
}

Names Emitter::reduce(const Node& node, const Points& points) {
  const Reduce& reduce = *node.as<Reduce>();
  const Extents extents = reduced_extents(reduce, graph_[node.inputs[0]].shape);
  Names totals = start_totals(node.type, identity_of(reduce, node.type), points.size());
  repeat(element_count(extents), kMostUnrolledSteps, [&](const Index& step) {
    Points sources = points;
    for (Point& point : sources) point.position = reduce_position(reduce, point.position, unflatten(step, extents));
    for (size_t which = 0; const std::string& name : values(node.inputs[0], sources)) {
      const std::string& total = totals[which++];
      source_.line("{} = {};", total, call(reduce.function, node.type, node.type, std::array{total, name}));
    }
  });
  return totals;
}

Names Emitter::contract(ValueId product, const Points& points) {
  const Node& node = graph_[product];
  const Contraction contraction(graph_, product);
  Names totals = start_totals(node.type, 0.0, points.size());
  const auto add_step = [&](const Index& step) {
    Points lefts;
    Points rights;
    for (const auto& [position, guard] : points) {
      Contraction::Factors factors = contraction.factors(position, step);
      lefts.push_back({std::move(factors.left), conjunction(guard, factors.condition)});
      rights.push_back({std::move(factors.right), guard});
    }
    const Names left = values_or_zero(node.inputs[0], lefts);
    const Names right = values(node.inputs[1], rights);
    for (size_t which = 0; which < points.size(); ++which) {
      source_.line("{} += {} * {};", totals[which], left[which], right[which]);
    }
  };
  const Extent depth = contraction.depth();
  if (node.is<MatMul>() || depth <= kMostUnrolledSteps) {
    repeat(depth, kMostUnrolledSteps, add_step);
    return totals;
  }
  const int64_t channels = contraction.channels();
  const int64_t width = graph_[node.inputs[1]].shape.back();
  repeat(channels, 1, [&](const Index& channel) {
    repeat(depth / channels / width, 1, [&](const Index& row) {
      repeat(width, kWidestUnrolledWindow,
             [&](const Index& column) { add_step((row * width + column) * channels + channel); });
    });
  });
  return totals;
}

Names Emitter::concat(const Node& node, const Points& points) {
  const int axis = node.as<Concat>()->axis;
  Names names(points.size(), literal(node.type, 0.0));
  Extent start = 0;
  for (const ValueId part : node.inputs) {
    const Extent extent = graph_[part].shape[axis];
    // One row beside many, as a cache's new one is, needs no guard. All the points along the axis then share it.
    constexpr int64_t kManyRows = 16;
    const bool is_shared =
        node.inputs.size() == 2 && surely_equal(extent, 1) && surely_less(kManyRows, node.shape[axis]);
    std::vector<Condition> conditions;
    Points sources = points;
    for (auto& [position, guard] : sources) {
      conditions.push_back(in_whole_vectors(conjunction({{position[axis] - start, extent}}, {})));
      position[axis] = is_shared ? Index(0) : position[axis] - start;
      if (!is_shared) guard = conjunction(guard, conditions.back());
    }
    const Names parts = values(part, sources);
    for (size_t which = 0; which < points.size(); ++which) {
      names[which] = choose(node.type, conditions[which], parts[which], names[which]);
    }
    start += extent;
  }
  return names;
}

Names Emitter::gather(const Node& node, const Points& points) {
  const Extents& extents = graph_[node.inputs[0]].shape;
  Points sources = points;
  for (Point& source : sources) source.position.clear();
  for (size_t axis = 0, operand = 1; axis < extents.size(); ++axis) {
    if (const std::optional<Index>& index = node.as<Gather>()->source[axis]) {
      for (size_t which = 0; which < points.size(); ++which) {
        sources[which].position.push_back(index->substitute(points[which].position));
      }
      continue;
    }
    // Points with the same index share its variable, and so can still be loaded as a vector.
    std::map<std::string, Index> variables;
    for (size_t which = 0; const std::string& index : broadcast_values(node.inputs[operand++], points)) {
      if (!variables.contains(index)) {
        const std::string is_valid = fmt::format("(ulong){} < {}", index, source_.format_extent(extents[axis]));
        source_.line("if ({} && !({})) set_status(status, STATUS_BAD_INDEX);", source_.format(points[which].guard),
                     is_valid);
        const std::string safe = source_.define(source_.index_type(), fmt::format("{} ? {} : 0", is_valid, index));
        variables.emplace(index, source_.variable(safe, extents[axis]));
      }
      sources[which++].position.push_back(variables.at(index));
    }
  }
  return values(node.inputs[0], sources);
}

std::string Emitter::choose(DataType type, const Condition& condition, const std::string& yes, const std::string& no) {
  if (condition.empty()) return yes;
  if (never_holds(condition)) return no;
  return source_.define(compute_type(type), fmt::format("{} ? {} : {}", source_.format(condition), yes, no));
}

void Emitter::store(const Points& points) {
  write(values(region_.root, points), offsets_of(graph_[region_.root], points), points);
}

void Emitter::store_padded(const Points& points, const Index& offset) {
  // What lies between the elements of a part belongs to others.
  if (graph_[region_.root].storage.place) return store(points);
  std::vector<Index> offsets;
  for (int64_t lane = 0; lane < std::ssize(points); ++lane) offsets.push_back(offset + lane);
  write(values_or_zero(region_.root, points), offsets, Points(points.size()));
}

void Emitter::write(const Names& names, const std::vector<Index>& offsets, const Points& guards) {
  const Node& root = graph_[region_.root];
  for (size_t first = 0; first < names.size();) {
    const int width = vector_width(root.type, offsets, guards, first);
    if (const Condition& guard = guards[first].guard; !never_holds(guard)) {
      accesses_.push_back({region_.root, offsets[first], width});
      const std::span values = std::span(names).subspan(first, width);
      const std::string condition = guard.empty() ? "" : fmt::format("if ({}) ", source_.format(guard));
      const std::string pointer = fmt::format("out + ({})", source_.format(offsets[first]));
      source_.line("{}{}", condition, store_statement(root.storage.type, values, pointer));
      if (region_.checks_halves) source_.line("{}{}", condition, overflow_check(values));
    }
    first += width;
  }
}

void Emitter::repeat(Extent count, int64_t most_unrolled, const std::function<void(const Index&)>& body) {
  if (!count.is_open() && count <= most_unrolled) {
    for (int64_t step = 0; step < count; ++step) body(step);
    return;
  }
  body(source_.open_loop(count));
  source_.close();
  std::erase_if(known_, [&](const auto& entry) { return entry.second.depth > source_.depth(); });
}

Names Emitter::start_totals(DataType type, Scalar start, size_t count) {
  Names totals(count);
  for (std::string& total : totals) {
    total = source_.fresh_name("total");
    source_.line("{} {} = {};", compute_type(type), total, literal(type, start));
  }
  return totals;
}

}  // namespace infer
