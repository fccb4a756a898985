#include <algorithm>
#include <cmath>

#include "graph/data/strings.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/math/cast.hpp"
#include "importer/operators/notation.hpp"
#include "importer/operators/tables/scores.hpp"

// The operators of ai.onnx.ml that prepare a table's columns.

namespace infer {
namespace {

using enum DataType;

Value constant_list(const OnnxNode& node, std::string_view stem) { return node.builder().constant(node.list(stem)); }

/// The place of the last of `keys` that each element equals, or else -1. NaN equals NaN here.
Value place_among(Value x, Value keys) {
  if ((x.type() == String) != (keys.type() == String))
    throw ModelError("its input is {}, but its keys are {}", name_of(x.type()), name_of(keys.type()));
  x = append_axes(cast(x, keys.type()), 1);
  const Value matches = is_float(x.type()) ? equal(x, keys) | (is_nan(x) & is_nan(keys)) : equal(x, keys);
  const Value counted = where(matches, positions(x.builder(), keys.shape(), 0) + 1, 0);
  return maximum(reduce(Function::Maximum, counted, {x.rank() - 1}, false), 0) - 1;
}

Value looked_up(Value x, Value keys, Value values, Scalar fallback) {
  if (keys.shape() != values.shape())
    throw ModelError("it has {} keys, but {} values", to_string(keys.shape()), to_string(values.shape()));
  return take(pad_axis(values, 0, 1, 0, fallback), 0, place_among(x, keys) + 1);
}

Value encoded(const OnnxNode& node, Value keys, Value values) {
  Scalar fallback = node.integer("default_int64", -1);
  if (is_float(values.type())) fallback = node.real("default_float", -0.0);
  if (values.type() == String) fallback = number_of_string(node.text("default_string", "_Unused"));
  if (node.has("default_tensor")) fallback = node.tensor("default_tensor").reshaped({}).at(0);
  return looked_up(node.input(0), keys, values, fallback);
}

/// Strings become their numbers, and numbers their strings.
Value translated(const OnnxNode& node, Value strings, Value numbers) {
  return node.input(0).type() == String ? encoded(node, strings, numbers) : encoded(node, numbers, strings);
}

Value label_encoder(const OnnxNode& node) {
  if (!node.has("classes_strings")) return encoded(node, constant_list(node, "keys"), constant_list(node, "values"));
  const Value classes = constant_list(node, "classes");
  return translated(node, classes, positions(node.builder(), classes.shape(), 0));
}

Value category_mapper(const OnnxNode& node) {
  return translated(node, constant_list(node, "cats_strings"), constant_list(node, "cats_int64s"));
}

Value one_hot_encoder(const OnnxNode& node) {
  const Value categories = constant_list(node, "cats");
  const Value places = positions(node.builder(), categories.shape(), 0);
  Value place = place_among(node.input(0), categories);
  // Without `zeros` an unknown category is an error, as the index -1 is.
  if (!node.flag("zeros", true)) place = take(places, 0, place);
  return cast(equal(append_axes(place, 1), places), F32);
}

Value imputer(const OnnxNode& node) {
  const Value x = node.input(0);
  const Value imputed = cast(constant_list(node, "imputed_value"), x.type());
  if (!is_float(x.type())) return where(equal(x, node.integer("replaced_value_int64", 0)), imputed, x);
  const double replaced = node.real("replaced_value_float", 0);
  return where(std::isnan(replaced) ? is_nan(x) : equal(x, replaced), imputed, x);
}

Value normalizer(const OnnxNode& node) {
  const Value x = cast(node.input(0), F32);
  const std::vector axes{resolve_axis(-1, x.rank())};
  const std::string_view kind = node.choice("norm");
  const Value norm = kind == "L2" ? sqrt(sum(x * x, axes, true))
                                  : reduce(kind == "L1" ? Function::Add : Function::Maximum, abs(x), axes, true);
  return where(equal(norm, 0), x, x / norm);
}

Value binarizer(const OnnxNode& node) {
  const Value x = node.input(0);
  return cast(less(node.real("threshold", 0), is_float(x.type()) ? x : cast(x, F32)), x.type());
}

Value scaler(const OnnxNode& node) {
  // A double keeps its digits until the offset is gone.
  Value x = node.input(0).type() == F64 ? node.input(0) : cast(node.input(0), F32);
  if (node.optional_list("offset")) x = x - cast(constant_list(node, "offset"), x.type());
  if (node.optional_list("scale")) x = x * cast(constant_list(node, "scale"), x.type());
  return cast(x, F32);
}

Value as_rows(Value x) { return x.rank() == 1 ? insert_axis(x, 0) : x; }

Value array_feature_extractor(const OnnxNode& node) {
  const Value x = as_rows(node.input(0));
  return take(x, x.rank() - 1, reshape(node.input(1), {node.input(1).size()}));
}

Value feature_vectorizer(const OnnxNode& node) {
  const std::vector<int64_t> widths = node.integers("inputdimensions");
  std::vector<Value> parts = node.inputs();
  for (size_t which = 0; Value & part : parts) {
    part = merge_axes(as_rows(cast(part, F32)), 1, std::max(part.rank(), 2));
    if (!widths.empty())
      part = pad_axis(part, 1, 0, bounded(widths.at(which++), "inputdimensions", 0) - part.extent(1), 0.0);
  }
  return concat(parts, 1);
}

/// The keys and the values of the first input. See PortDeclaration.
std::pair<Value, Value> map_input(const OnnxNode& node) {
  const std::vector<Value> parts = tensors_in(node.item(0));
  if (parts.size() != 2 || parts[0].rank() != 1 || parts[0].shape() != parts[1].shape())
    throw ModelError("it needs a map: a vector of keys, and then one of as many values");
  return {parts[0], parts[1]};
}

Value dictionary_vectorizer(const OnnxNode& node) {
  const auto [keys, values] = map_input(node);
  const Value vocabulary = constant_list(node, keys.type() == String ? "string_vocabulary" : "int64_vocabulary");
  return insert_axis(looked_up(vocabulary, keys, values, 0.0), 0);
}

Value cast_map(const OnnxNode& node) {
  const auto [keys, given] = map_input(node);
  const std::string_view name = node.choice("cast_to");
  const DataType type = name == "TO_FLOAT" ? F32 : name == "TO_INT64" ? I64 : String;
  const Value values = converted(node, given, type);
  if (node.choice("map_form") == "DENSE") return insert_axis(take(values, 0, sorted_order(keys, 0)), 0);
  const Value places = positions(node.builder(), {node.count("max_map", 1)}, 0);
  return insert_axis(looked_up(places, keys, values, type == String ? number_of_string("0.f") : 0), 0);
}

/// The keys go with the model's output. See PortDeclaration.
Value zip_map(const OnnxNode& node) {
  const Value scores = feature_rows(node);
  const int64_t keys = node.list("classlabels").size();
  if (scores.extent(1) != keys) throw ModelError("it has {} keys for rows of {}", keys, to_string(scores.shape()));
  return scores;
}

}  // namespace

OperatorTable column_operators() {
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", array_feature_extractor, {2}},
      {"ai.onnx.ml.Binarizer", binarizer, {1, "threshold"}},
      {"ai.onnx.ml.CastMap", cast_map, {1, "cast_to=TO_FLOAT|TO_INT64|TO_STRING map_form=DENSE|SPARSE max_map"}},
      {"ai.onnx.ml.CategoryMapper", category_mapper, {1, "cats_int64s cats_strings default_int64 default_string"}},
      {"ai.onnx.ml.DictVectorizer", dictionary_vectorizer, {1, "int64_vocabulary string_vocabulary"}},
      {"ai.onnx.ml.FeatureVectorizer", feature_vectorizer, {kVariadic, "inputdimensions"}},
      {"ai.onnx.ml.Imputer",
       imputer,
       {1, "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64"}},
      {"ai.onnx.ml.LabelEncoder",
       label_encoder,
       {1,
        "classes_strings default_float default_int64 default_string default_tensor keys_floats keys_int64s "
        "keys_strings keys_tensor values_floats values_int64s values_strings values_tensor"}},
      {"ai.onnx.ml.Normalizer", normalizer, {1, "norm=MAX|L1|L2"}},
      {"ai.onnx.ml.OneHotEncoder", one_hot_encoder, {1, "cats_int64s cats_strings zeros"}},
      {"ai.onnx.ml.Scaler", scaler, {1, "offset scale"}},
      {"ai.onnx.ml.ZipMap", zip_map, {1, "classlabels_int64s classlabels_strings"}},
  };
}

}  // namespace infer
