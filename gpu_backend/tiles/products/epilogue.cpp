#include "gpu_backend/tiles/products/epilogue.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <type_traits>
#include <utility>

#include "gpu_backend/codegen/scalar.hpp"
#include "gpu_backend/configuration.hpp"
#include "graph/analysis/moments.hpp"
#include "graph/analysis/partners.hpp"
#include "graph/analysis/product_pairs.hpp"

namespace infer {
namespace {

constexpr size_t kMostVectors = std::extent_v<decltype(records::Tile::vectors)>;
constexpr int64_t kMostSizes = std::extent_v<decltype(records::Layer::sizes)>;
constexpr size_t kMostNumbers = std::extent_v<decltype(records::Layer::numbers)>;

bool widens_bytes(const Graph& graph, const Node& node) {
  return node.is(Function::Cast) && node.type == DataType::F32 && is_byte(graph[node.inputs[0]].type);
}

/// What the maps that lead to a value read, besides the products and each other. Bytes count as the floats they become.
std::set<ValueId> side_operands(const Graph& graph, const Region& region, ValueId last) {
  std::set<ValueId> operands{last};
  for (const ValueId member : region.members | std::views::reverse) {
    const Node& node = graph[member];
    const bool is_operand =
        !node.is<Map>() || (widens_bytes(graph, node) && !std::ranges::binary_search(region.members, node.inputs[0]));
    if (!is_operand && operands.erase(member) != 0) operands.insert(node.inputs.begin(), node.inputs.end());
  }
  for (const ValueId product : region.products) operands.erase(product);
  return operands;
}

std::optional<Epilogue::Vector> as_vector(const Graph& graph, const PixelProduct& product, ValueId value) {
  const Coordinates place = coordinates_of(product.extents());
  const auto element = stored_element(graph, value, broadcast_position(product.position(place), graph[value].shape));
  if (!element || !graph[value].is_constant || size_of(graph[element->value].storage.type) != 4) return std::nullopt;
  const Index start = element->offset - product.column(place);
  if (!start.is_constant() || start.is_open() || !start.is_multiple_of(4)) return std::nullopt;
  return Epilogue::Vector{element->value, start.constant_part() * 4};
}

bool can_read_moments(const PixelProduct& product, const Node& rows) {
  return rows.moment_columns != 0 && product.has_rows_of(rows);
}

/// Those whose moments are among the operands, if a tile can have them.
std::optional<ValueId> rows_with_moments(const Graph& graph, const std::set<ValueId>& operands,
                                         const PixelProduct& product) {
  for (const ValueId operand : operands) {
    const std::optional<RowMoment> moment = row_moment(graph, operand);
    if (!moment || graph[operand].is_stored) continue;
    if (moment->rows == graph[product.product()].inputs[0] || can_read_moments(product, graph[moment->rows]))
      return moment->rows;
  }
  return std::nullopt;
}

std::string pointer_to(const Graph& graph, const Region& region, ValueId input) {
  return pointers_of(graph, region).at(1 + (std::ranges::find(region.inputs, input) - region.inputs.begin())).name;
}

void take_moments(const Graph& graph, const Region& region, const PixelProduct& product, ValueId rows,
                  Epilogue& epilogue) {
  const int64_t length = graph[rows].shape.back().typical();
  epilogue.has_moments = true;
  epilogue.numbers = {static_cast<float>(length), 1 / static_cast<float>(length)};
  if (!can_read_moments(product, graph[rows])) return;
  epilogue.kept = {rows, length, length / graph[rows].moment_columns};
  epilogue.numbers.push_back(static_cast<float>(epilogue.kept->parts));
  epilogue.snippet.definitions["KEPT_ROWS"] = pointer_to(graph, region, rows);
}

std::string from_moments(RowMoment::Kind kind) {
  if (kind != RowMoment::Kind::CentredSquares) return kind == RowMoment::Kind::Sum ? "moments.x" : "moments.y";
  return "fmax(moments.y - moments.x * moments.x * numbers.s1, 0.0f)";
}

/// Where a literal is among the epilogue's numbers, to which a quantized product adds it. Nothing if it stays in the
/// code.
std::optional<size_t> place_of_number(const Node& literal, bool is_quantized, Epilogue& epilogue) {
  if (literal.type != DataType::F32) return std::nullopt;
  const auto number = static_cast<float>(to_double(literal.as<Constant>()->tensor.at(0)));
  if (epilogue.has_moments && number == epilogue.numbers.front()) return 0;
  if (!is_quantized || epilogue.numbers.size() == kMostNumbers) return std::nullopt;
  epilogue.numbers.push_back(number);
  return epilogue.numbers.size() - 1;
}

/// Lets the copy engine bring a constant of each column with the result's slots, if it can. Returns its name in the
/// function.
std::optional<std::string> take_vector(const Graph& graph, const PixelProduct& product, ValueId operand,
                                       Epilogue& epilogue) {
  const std::optional<Epilogue::Vector> vector = as_vector(graph, product, operand);
  if (!vector || epilogue.vectors.size() == kMostVectors) return std::nullopt;
  epilogue.vectors.push_back(*vector);
  return fmt::format("as_{}2(vectors[{}])", compute_type(graph[operand].type), epilogue.vectors.size() - 1);
}

/// The same for any operand.
std::optional<std::string> take_from_slot(const Graph& graph, const PixelProduct& product, ValueId operand,
                                          Epilogue& epilogue) {
  if (auto name = take_vector(graph, product, operand, epilogue)) return name;
  const Node& node = graph[operand];
  std::optional<BoxedTensor> other = product.boxed(graph, widens_bytes(graph, node) ? node.inputs[0] : operand);
  if (!other || !is_float(node.type) || epilogue.other) return std::nullopt;
  epilogue.other = std::move(other);
  return "other";
}

/// The results in a run of channels, such as the two that the function gives. Tiles hang over the `extents`, by less
/// than 256 along any axis.
Points guarded_run(SourceWriter& source, const PixelProduct& product, const Extents& extents, const std::string& name,
                   int64_t length) {
  const Index run = source.variable(name, extents[kChannel] / length + 256);
  const Coordinates pixel{source.variable("x", extents[kX] + 256), source.variable("image", extents[kImage] + 256),
                          source.variable("y", extents[kY] + 256)};
  const Index batch = source.variable("batch", extents[kBatch]);
  Points points;
  for (int64_t lane = 0; lane < length; ++lane) {
    Condition guard = inside(pixel, {extents[kX], extents[kImage], extents[kY]});
    guard.push_back({run, (extents[kChannel] + (length - 1 - lane)) / length});
    points.push_back({product.position({run * length + lane, pixel[0], pixel[1], pixel[2], batch}), guard});
  }
  return points;
}

/// The same for tiles that hang over no columns, and store nothing themselves. Pixels past the end repeat the last, so
/// that the compiler can tell which loads are the same.
Points clamped_pair(SourceWriter& source, const PixelProduct& product) {
  const Extents& extents = product.extents();
  const Index pair = source.variable("pair", extents[kChannel] / 2);
  const Coordinates pixel{source.clamped_variable("x", extents[kX]), source.clamped_variable("image", extents[kImage]),
                          source.clamped_variable("y", extents[kY])};
  const Index batch = source.variable("batch", extents[kBatch]);
  Points points;
  for (const int lane : {0, 1})
    points.push_back({product.position({pair * 2 + lane, pixel[0], pixel[1], pixel[2], batch})});
  return points;
}

void bind_partners(Emitter& emitter, const Graph& graph, ValueId product, const Points& points, int64_t distance) {
  const Coordinates view = partner_of(coordinates_of(graph[product].shape), distance);
  for (int lane = 0; const Point& point : points)
    emitter.bind(product, substitute(view, point.position), fmt::format("twins.s{}", lane++));
}

/// Adds the word that holds an operand's pair, if it is stored as halves and the same for all heads. Returns its name
/// in the function.
std::optional<std::string> take_factors(const Graph& graph, ValueId value, const Points& points, int64_t distance,
                                        std::vector<Element>& factors) {
  const auto element_at = [&](Coordinates position, bool in_first_head) {
    if (in_first_head) position.back() = position.back() % (2 * distance);
    return stored_element(graph, value, broadcast_position(position, graph[value].shape));
  };
  const std::optional<Element> first = element_at(points[0].position, false);
  const bool is_word = first && graph[first->value].storage.type == DataType::F16 && first->offset.is_multiple_of(2) &&
                       element_at(points[1].position, false)->offset == first->offset + 1;
  if (!is_word || element_at(points[0].position, true)->offset != first->offset || factors.size() == kMostVectors)
    return std::nullopt;
  factors.push_back(*first);
  return fmt::format("vectors[{}]", factors.size() - 1);
}

/// OWN(fetch_factors), which starts to load those words.
std::string fetching_function(const Graph& graph, const Region& region, SourceWriter& source,
                              const std::vector<Element>& factors) {
  Names words(kMostVectors, "0");
  std::ranges::transform(factors, words.begin(), [&](const Element& word) {
    return fmt::format("fetch_word({} + ({}))", pointer_to(graph, region, word.value), source.format(word.offset));
  });
  return fmt::format(
      "INLINE uint2 OWN(fetch_factors)({0} pair, {0} x, {0} image, {0} y, {0} batch, PARAMETERS) {{\n"
      "  return (uint2)({1});\n}}\n",
      source.index_type(), fmt::join(words, ", "));
}

/// Its bounds and strides come from the layer's record, unless some would be divisors, which are quick only as
/// literals.
void store_result(Emitter& emitter, const Node& root, const Points& points, Snippet& snippet) {
  SourceWriter& source = emitter.source();
  if (root.offset(points[0].position).strides(kBatch + 1))
    source.take_numbers_as_arguments(kMostSizes - std::ssize(snippet.symbols));
  emitter.store(points);
  for (const uint32_t number : source.numbers()) snippet.add_number(number);
}

void bind_lanes(Emitter& emitter, ValueId value, const Points& points, std::string_view name) {
  for (int lane = 0; const Point& point : points)
    emitter.bind(value, point.position, fmt::format("{}.s{}", name, lane++));
}

void add_pooled_store(const Graph& graph, Region region, const PixelProduct& product, ValueId maxima,
                      Epilogue& epilogue) {
  // The image has been checked.
  region.checks_halves &= region.root != maxima;
  Emitter emitter(graph, region);
  SourceWriter& source = emitter.source();
  const Points points = guarded_run(source, product, product.window_extents(), "run", WindowSizes{}.channels());
  bind_lanes(emitter, maxima, points, "maxima");
  store_result(emitter, graph[region.root], points, epilogue.snippet);
  epilogue.window_accesses = varying_accesses(graph, emitter.accesses());
  epilogue.snippet.text += fmt::format(
      "INLINE void OWN(store_windows)({1}8 maxima, {0} run, {0} x, {0} image, {0} y, PARAMETERS) {{\n{2}}}\n",
      source.index_type(), compute_type(graph[maxima].type), source.text());
}

void add_filtered_store(const Graph& graph, Region region, const PixelProduct& product, ValueId sums,
                        Epilogue& epilogue) {
  const bool checks_halves = std::exchange(region.checks_halves, false);
  Emitter emitter(graph, region, FunctionAccuracy::OfHalves);
  SourceWriter& source = emitter.source();
  const Points points = guarded_run(source, product, product.window_extents(), "pair", 2);
  bind_lanes(emitter, sums, points, "sums");
  for (const ValueId operand : side_operands(graph, region, region.root)) {
    // Its pixels are not the product's.
    if (!is_of_channels(graph[operand], graph[sums].shape)) continue;
    if (const auto name = take_vector(graph, product, operand, epilogue)) bind_lanes(emitter, operand, points, *name);
  }
  const Names results = emitter.values(region.root, points);
  store_result(emitter, graph[region.root], points, epilogue.snippet);
  const std::string checked =
      fmt::format("{} ? pack_halves((float2)({})) : 0", source.format(points[0].guard), fmt::join(results, ", "));
  epilogue.window_accesses = varying_accesses(graph, emitter.accesses());
  epilogue.snippet.definitions["FILTER_TAPS"] = pointer_to(graph, region, graph[sums].inputs[1]);
  epilogue.snippet.text += fmt::format(
      "INLINE uint OWN(store_windows)(float2 sums, const float2 vectors[2], {0} pair, {0} x, {0} image, {0} y, "
      "PARAMETERS) {{\n{1}  return {2};\n}}\n",
      source.index_type(), source.text(), checks_halves ? checked : "0");
}

}  // namespace

Epilogue make_epilogue(const Graph& graph, const Region& region, const PixelProduct& product, bool sums_rows) {
  Epilogue epilogue{.snippet = snippet_with_operands(graph, region)};
  const std::optional<ImageWindows> windows = windows_after_product(graph, region);
  const ValueId last = windows ? windows->image : region.root;
  const bool is_of_halves =
      product.type() == DataType::F16 || (is_byte(product.type()) && graph[last].precision == Precision::F16);
  Emitter emitter(graph, region, is_of_halves ? FunctionAccuracy::OfHalves : FunctionAccuracy::Full);
  SourceWriter& source = emitter.source();

  const int64_t distance = epilogue.partner_distance = partner_distance(graph, region).value_or(0);
  const Points points =
      distance != 0 ? clamped_pair(source, product) : guarded_run(source, product, product.extents(), "pair", 2);
  const auto bind = [&](ValueId value, const std::string& name) { bind_lanes(emitter, value, points, name); };

  bind(product.product(), "sums");
  if (has_twin_products(graph, region)) bind(region.products[1], "twins");
  if (distance != 0) bind_partners(emitter, graph, product.product(), points, distance);
  const std::set<ValueId> operands = side_operands(graph, region, last);
  const std::optional<ValueId> rows = sums_rows ? rows_with_moments(graph, operands, product) : std::nullopt;
  if (rows) take_moments(graph, region, product, *rows, epilogue);
  const auto own_moment = [&](ValueId operand) {
    const std::optional<RowMoment> moment = row_moment(graph, operand);
    return moment && moment->rows == rows && !graph[operand].is_stored ? moment : std::nullopt;
  };

  std::vector<Element> factors;
  const bool is_quantized = is_byte(product.type()) || product.stages_bytes();
  for (const ValueId operand : operands) {
    const Node& node = graph[operand];
    if (const std::optional<RowMoment> moment = own_moment(operand)) {
      bind(operand, fmt::format("((float2){})", from_moments(moment->kind)));
      epilogue.centres_rows |= moment->kind != RowMoment::Kind::Squares;
    } else if (node.is_literal()) {
      if (const auto place = place_of_number(node, is_quantized, epilogue))
        bind(operand, fmt::format("((float2)numbers.s{})", *place));
    } else if (const auto name = distance != 0 ? take_factors(graph, operand, points, distance, factors)
                                               : take_from_slot(graph, product, operand, epilogue)) {
      bind(operand, *name);
    }
  }

  const Names results = emitter.values(product.stages_bytes() ? graph[last].inputs[0] : last, points);
  if (!product.result() && !windows) store_result(emitter, graph[last], points, epilogue.snippet);
  std::vector<Access> accesses = emitter.accesses();
  for (const auto& [value, offset] : factors) accesses.push_back({value, offset, 2});
  epilogue.accesses = varying_accesses(graph, std::move(accesses));
  epilogue.snippet.text = fmt::format(
      "INLINE float2 OWN(finish)(SUMS(2) sums, SUMS(2) twins, float2 other, const float2 vectors[2], float4 numbers, "
      "float2 moments, {0} pair, {0} x, {0} image, {0} y, {0} batch, PARAMETERS) {{\n"
      "{1}  return (float2)({2}, {3});\n}}\n",
      source.index_type(), source.text(), results[0], results[1]);
  if (distance != 0) epilogue.snippet.text += fetching_function(graph, region, source, factors);
  if (windows)
    (windows->is_filter ? add_filtered_store : add_pooled_store)(graph, region, product, windows->result, epilogue);
  return epilogue;
}

Storage filter_storage() { return {DataType::F32, Layout({{0}, {1}, {2}, {3}, {0, kBlockColumns}})}; }

std::string maps_before_tail(const Graph& graph, const Region& region, const PixelProduct& first) {
  Emitter emitter(graph, region, FunctionAccuracy::OfHalves);
  SourceWriter& source = emitter.source();
  const Index pair = source.variable("pair", first.extents()[kChannel] / 2);
  Points points;
  for (const int lane : {0, 1}) {
    points.push_back({first.position({pair * 2 + lane, 0, 0, 0, 0})});
    emitter.bind(first.product(), points.back().position, fmt::format("sums.s{}", lane));
  }
  const ValueId left = graph[region.products[1]].inputs[0];
  const Names results = emitter.values(first.stages_bytes() ? graph[left].inputs[0] : left, points);
  return fmt::format(
      "INLINE float2 OWN(prepare)(SUMS(2) sums, {} pair, PARAMETERS) {{\n{}  return (float2)({}, {});\n}}\n",
      source.index_type(), source.text(), results[0], results[1]);
}

}  // namespace infer
