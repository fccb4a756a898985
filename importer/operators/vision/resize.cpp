#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

// Resizing is separable. For each axis the host works out, in double precision, a table of the elements that each
// result mixes and of their weights, and the device applies it.

namespace infer {
namespace {

constexpr int64_t kLongestTable = 1 << 24;

/// How one axis changes.
struct Scaling {
  int64_t from;
  int64_t to;
  double exact;                 ///< `to`, before it was rounded.
  std::optional<float> factor;  ///< The scale, where the model gives one and not a size.
  double start = 0;             ///< The region of interest, as fractions of the axis.
  double end = 1;
};

/// The attributes, which are read once.
struct Method {
  explicit Method(const OnnxNode& node)
      : is_legacy(node.opset() < 11),
        shrinks_unrounded(node.opset() >= 19),
        mode(node.choice("mode")),
        transform(is_legacy ? "asymmetric" : node.choice("coordinate_transformation_mode")),
        rounding(node.choice("nearest_mode")),
        cubic_slope(node.real("cubic_coeff_a", -0.75)),
        antialias(node.flag("antialias")),
        excludes_outside(node.flag("exclude_outside")) {}

  /// Where in the input a result lies. Products come before quotients, so that ties stay exact.
  double source(const Scaling& axis, int64_t result) const {
    const auto x = static_cast<double>(result);
    const auto from = static_cast<double>(axis.from);
    const auto to = static_cast<double>(axis.to);
    if (transform == "tf_crop_and_resize")
      return (from - 1) * std::lerp(axis.start, axis.end, axis.to > 1 ? x / (to - 1) : 0.5);
    if (transform == "asymmetric") return x * from / axis.exact;
    if (transform == "tf_half_pixel_for_nn") return (x + 0.5) * from / axis.exact;
    if (transform == "align_corners") {
      const double last = (shrinks_unrounded && axis.to < axis.from ? axis.exact : to) - 1;
      return axis.to > 1 ? x * (from - 1) / last : 0;
    }
    if (transform == "pytorch_half_pixel" && axis.to == 1) return 0;
    const double centring = transform == "half_pixel_symmetric" ? from / 2 * (1 - to / axis.exact) : 0;
    return (x + 0.5) * from / axis.exact - 0.5 + centring;
  }

  /// `source` as frameworks compute it, in f32, which decides the pixel: 0.2 is a little more than a fifth there, but
  /// 1 / 0.2 is still 5.
  double rounded_source(const Scaling& axis, int64_t result) const {
    const auto x = static_cast<float>(result);
    const auto from = static_cast<float>(axis.from);
    const auto to = static_cast<float>(axis.to);
    const double exact = source(axis, result);
    if (!axis.factor) {
      if (transform != "asymmetric" || axis.exact != static_cast<double>(axis.to)) return exact;
      // ONNX Runtime divides and PyTorch multiplies. Where they round the same way, that is what models learned from.
      const double divided = x / (to / from);
      const double multiplied = x * (from / to);
      return std::clamp(exact, std::min(divided, multiplied), std::max(divided, multiplied));
    }
    if (transform == "asymmetric") return x / *axis.factor;
    if (transform == "tf_half_pixel_for_nn") return (x + 0.5F) / *axis.factor;
    const bool is_half_pixel = transform == "half_pixel" || (transform == "pytorch_half_pixel" && axis.to > 1);
    return is_half_pixel ? (x + 0.5F) / *axis.factor - 0.5F : exact;
  }

  double nearest(const Scaling& axis, int64_t result) const {
    // What lies this close to halfway is a tie.
    constexpr double kSlack = 1e-6;
    const double x = rounded_source(axis, result);
    if (is_legacy) return axis.to < axis.from ? std::ceil(x) : std::floor(x);
    if (rounding == "round_prefer_floor") return std::ceil(x - 0.5 - kSlack);
    if (rounding == "round_prefer_ceil") return std::floor(x + 0.5 + kSlack);
    return rounding == "floor" ? std::floor(x) : std::ceil(x);
  }

  double weight(double distance) const {
    if (mode != "cubic") return std::fmax(1 - distance, 0);
    if (distance <= 1) return ((cubic_slope + 2) * distance - (cubic_slope + 3)) * distance * distance + 1;
    return distance < 2 ? cubic_slope * (((distance - 5) * distance + 8) * distance - 4) : 0;
  }

  bool is_legacy;
  /// ONNX's conformance suite has opset 19 shrink towards a corner that lies before the size was rounded.
  bool shrinks_unrounded;
  std::string_view mode;
  std::string_view transform;
  std::string_view rounding;
  double cubic_slope;
  bool antialias;
  bool excludes_outside;
};

int64_t clamped(double index, const Scaling& axis) { return std::clamp<int64_t>(to_integer(index), 0, axis.from - 1); }

/// What the model asks of one axis.
struct Resizing {
  std::optional<double> scale;  ///< Else it gives a size.
  bool is_common = false;       ///< The scale keeps the aspect ratio.
  double start = 0;
  double end = 1;

  Scaling scaling(int64_t from, int64_t size) const {
    const double exact = scale ? *scale * static_cast<double>(from) : static_cast<double>(size);
    // Scales are f32, so 10 times 0.7 has to be rounded as one to make 7.
    const int64_t to = to_integer(is_common ? std::round(exact) : scale ? static_cast<float>(exact) : exact);
    if (!(exact >= 0) || to > kLongestTable || (to > 0 && from == 0)) {
      throw ModelError("an extent of {} cannot become {}", from, exact);
    }
    return {from, to, exact, scale && !is_common ? std::optional<float>(*scale) : std::nullopt, start, end};
  }

  /// Nothing, if the extent is open and the scale's rounding is no formula.
  std::optional<Extent> result(Extent from, Extent size) const {
    if (!from.is_open() && !size.is_open()) return scaling(from, size).to;
    if (!scale) return size;
    constexpr int64_t kUnit = 64;
    const double units = *scale * kUnit;
    const bool is_exact = units > 0 && units <= kUnit * kUnit && units == std::floor(units) && !is_common &&
                          from * (to_integer(units) / std::gcd(to_integer(units), kUnit)) <= kLongestTable;
    return is_exact ? std::optional(from * to_integer(units) / kUnit) : std::nullopt;
  }
};

/// Plain repetition, the usual case, is a view and fuses into its reader.
bool is_repetition(const Method& method, const Resizing& resizing, Extent from, Extent to) {
  if (method.mode != "nearest" || method.transform == "tf_crop_and_resize" || !surely_multiple(to, from)) return false;
  const Extent repeats = to / from;
  if (repeats.is_open()) return false;
  // But for these two, the pattern is the same at any length.
  if (from.is_open() && (method.transform == "align_corners" || resizing.is_common)) return false;
  const int64_t length = from.is_open() ? 8 : int64_t{from};
  const Scaling scaling = resizing.scaling(length, length * repeats);
  for (int64_t at = 0; at < scaling.to; ++at) {
    if (clamped(method.nearest(scaling, at), scaling) != at / repeats) return false;
  }
  return true;
}

/// For each result, the elements that it mixes and their weights.
std::vector<Tensor> filter_tables(const Scaling& scaling, const Method& method, DataType type) {
  const double stretch = method.antialias ? std::fmax(static_cast<double>(scaling.from) / scaling.exact, 1) : 1;
  const int64_t radius = scaling.to == 0 ? 1 : to_integer(std::ceil((method.mode == "cubic" ? 2 : 1) * stretch));
  if (scaling.to > 0 && radius > kLongestTable / (2 * scaling.to)) {
    throw ModelError("an extent of {} is too long to filter into {}", scaling.from, scaling.to);
  }
  std::vector<int64_t> indices;
  std::vector<double> weights;
  for (int64_t result = 0; result < scaling.to; ++result) {
    const double source = method.source(scaling, result);
    for (int64_t tap = 1 - radius; tap <= radius; ++tap) {
      const double index = std::floor(source) + static_cast<double>(tap);
      indices.push_back(clamped(index, scaling));
      const bool is_excluded = method.excludes_outside && static_cast<double>(indices.back()) != index;
      weights.push_back(is_excluded ? 0 : method.weight(std::fabs(index - source) / stretch));
    }
    const std::span own = std::span(weights).last(2 * radius);
    const double total = std::accumulate(own.begin(), own.end(), 0.0);
    for (double& weight : own) weight /= total == 0 ? 1 : total;
  }
  const Shape shape{scaling.to, 2 * radius};
  return {Tensor::of_integers(shape, indices), Tensor::generate(type, shape, [&](int64_t at) { return weights[at]; })};
}

/// The indices, then a filter's weights, then for a crop whether each result lies inside the input.
std::vector<Tensor> axis_tables(const Scaling& scaling, const Method& method, DataType type) {
  const auto nearest = [&](int64_t result) { return clamped(method.nearest(scaling, result), scaling); };
  std::vector<Tensor> tables = method.mode == "nearest"
                                   ? std::vector{Tensor::generate(DataType::I64, {scaling.to}, nearest)}
                                   : filter_tables(scaling, method, type);
  if (method.transform != "tf_crop_and_resize") return tables;
  tables.push_back(Tensor::generate(DataType::Bool, {scaling.to}, [&](int64_t result) {
    const double source = method.source(scaling, result);
    return source >= 0 && source <= static_cast<double>(scaling.from - 1) ? 1.0 : 0.0;
  }));
  return tables;
}

/// Those tables as values. Where an extent is open, the host writes them for each run.
std::vector<Value> tables_for(const OnnxNode& node, const Method& method, const Resizing& resizing, Extent from,
                              Extent size, DataType type) {
  std::vector<Value> tables;
  if (!from.is_open() && !size.is_open()) {
    const Scaling scaling = resizing.scaling(from, size);
    for (const Tensor& table : axis_tables(scaling, method, type)) tables.push_back(node.builder().constant(table));
    return tables;
  }
  tables = node.compute({node.builder().sizes({from, size})}, [=](const std::vector<Tensor>& operands) {
    const std::vector<int64_t> sizes = operands[0].integers();
    return axis_tables(resizing.scaling(sizes[0], sizes[1]), method, type);
  });
  const Extent to = resizing.result(from, size).value_or(tables[0].extent(0));
  for (Value& table : tables) {
    // Comparing the extents tells the symbols that they are one. The taps are few, and best known.
    if (table.extent(0) != to) throw std::logic_error("a table of Resize has another length than its axis");
    const Extents shape = table.rank() == 1 ? Extents{to} : Extents{to, int64_t{table.extent(1)}};
    // A reshape would also equate the two counts of elements, which the symbols take for a sign of alignment.
    table = view(table, shape, {.source = coordinates_of(shape)});
  }
  return tables;
}

/// An empty tensor counts as a missing input.
std::vector<double> numbers(const OnnxNode& node, size_t which) {
  return node.has_input(which) ? node.read(node.input(which)).doubles() : std::vector<double>{};
}

std::vector<Resizing> resizings(const OnnxNode& node, const std::vector<int>& axes, const Extents& sizes) {
  std::vector<double> scales = node.has("scales") ? node.reals("scales") : numbers(node, node.opset() < 11 ? 1 : 2);
  if (node.has("width_scale")) scales = {1, 1, node.real("height_scale"), node.real("width_scale")};
  if ((sizes.empty() ? scales.size() : sizes.size()) != axes.size())
    throw ModelError("it needs scales or sizes for {} axes", axes.size());

  const std::string_view policy = node.choice("keep_aspect_ratio_policy");
  std::optional<double> common;
  for (size_t which = 0; which < sizes.size() && policy.starts_with("not_"); ++which) {
    const double scale = static_cast<double>(sizes[which]) / static_cast<double>(node.input(0).extent(axes[which]));
    common =
        policy == "not_larger" ? std::fmin(common.value_or(scale), scale) : std::fmax(common.value_or(scale), scale);
  }

  const bool crops = node.choice("coordinate_transformation_mode") == "tf_crop_and_resize";
  const std::vector<double> region = crops ? numbers(node, 1) : std::vector<double>{};
  std::vector<Resizing> result;
  for (size_t which = 0; which < axes.size(); ++which) {
    result.push_back({sizes.empty() ? scales[which] : common, common.has_value()});
    if (region.empty()) continue;
    result.back().start = region.at(which);
    result.back().end = region.at(which + axes.size());
  }
  return result;
}

bool changes_nothing(const Resizing& resizing, Extent from, Extent size) {
  const bool keeps_size = resizing.scale ? *resizing.scale == 1 || from == 0 : surely_equal(size, from);
  return keeps_size && resizing.start == 0 && resizing.end == 1;
}

/// The host goes through each result, so many long axes have to count against the model's size.
void count_table(const OnnxNode& node, const Method& method, int64_t from, int64_t to) {
  constexpr int64_t kEntriesInStep = 1024;
  node.unroll(std::min<int64_t>(std::max(to, method.antialias ? from : 0), kLongestTable) / kEntriesInStep);
}

Value resize(const OnnxNode& node) {
  const Method method(node);
  const Value x = node.input(0);
  const std::vector<int> axes =
      node.has("axes") ? resolve_axes(node.integers("axes"), x.rank()) : axis_range(0, x.rank());
  const Extents sizes = node.has_input(3) ? node.read_sizes(node.input(3)) : Extents();

  // Filters work on real numbers, at f32 or better.
  Value y = method.mode == "nearest" || x.type() == DataType::F64 ? x : cast(x, DataType::F32);
  std::vector<Value> insides;
  for (size_t which = 0; const Resizing& resizing : resizings(node, axes, sizes)) {
    const Extent size = sizes.empty() ? Extent() : sizes[which];
    const int axis = axes[which++];
    const Extent from = x.extent(axis);
    if (changes_nothing(resizing, from, size)) continue;
    const std::optional<Extent> to = resizing.result(from, size);
    if (!from.is_open() && !size.is_open()) count_table(node, method, from, *to);
    if (to && *to == 0) {
      y = slice(y, axis, 0, 0);
    } else if (to && from > 0 && is_repetition(method, resizing, from, *to)) {
      y = repeat_each(y, axis, *to / from, *to);
    } else {
      const std::vector<Value> tables = tables_for(node, method, resizing, from, size, y.type());
      const int after = x.rank() - 1 - axis;
      y = take(y, axis, tables[0]);
      if (method.mode != "nearest") y = sum(y * append_axes(tables[1], after), {axis + 1}, false);
      if (method.transform == "tf_crop_and_resize") insides.push_back(append_axes(tables.back(), after));
    }
  }
  for (const Value& inside : insides) y = where(inside, y, node.real("extrapolation_value", 0));
  if (is_float(y.type()) && !is_float(x.type()))
    y = clamp(round(y), to_double(lowest(x.type())), to_double(highest(x.type())));
  return cast(y, x.type());
}

}  // namespace

OperatorTable resize_operators() {
  return {{"Resize",
           resize,
           {4,
            "antialias axes "
            "coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|"
            "asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize cubic_coeff_a exclude_outside extrapolation_value "
            "keep_aspect_ratio_policy=stretch|not_larger|not_smaller mode=nearest|linear|cubic|bilinear "
            "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil"}},
          {"Upsample", resize, {2, "height_scale mode=nearest|linear|bilinear scales width_scale"}}};
}

}  // namespace infer
