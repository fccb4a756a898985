#include <algorithm>

#include "graph/data/strings.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

// Operators that turn tabular data and tokens into features.

namespace infer {
namespace {

using enum DataType;

Value label_encoder(const OnnxNode& node) {
  const Value x = append_axes(node.input(0), 1);
  const Value keys = node.builder().constant(node.list("keys"));
  const Value values = node.builder().constant(node.list("values"));
  Scalar fallback = node.integer("default_int64", -1);
  if (is_float(values.type())) fallback = node.real("default_float", -0.0);
  if (values.type() == String) fallback = number_of_string(node.text("default_string", "_Unused"));
  if (node.has("default_tensor")) fallback = node.tensor("default_tensor").reshaped({}).at(0);

  const Value matches = equal(x, keys) | (is_nan(x) & is_nan(keys));
  const Value entries = where(matches, positions(node.builder(), keys.shape(), 0) + 1, 0);
  return take(pad_axis(values, 0, 1, 0, fallback), 0, reduce(Function::Maximum, entries, {x.rank() - 1}, false));
}

Value array_feature_extractor(const OnnxNode& node) {
  const Value x = node.input(0).rank() == 1 ? insert_axis(node.input(0), 0) : node.input(0);
  return take(x, x.rank() - 1, reshape(node.input(1), {node.input(1).size()}));
}

Value binarizer(const OnnxNode& node) {
  const Value x = node.input(0);
  return cast(less(node.real("threshold", 0), is_float(x.type()) ? x : cast(x, F32)), x.type());
}

Value scaler(const OnnxNode& node) {
  Value x = cast(node.input(0), F32);
  if (const auto offset = node.optional_list("offset")) x = x - node.builder().constant(*offset);
  if (const auto scale = node.optional_list("scale")) x = x * node.builder().constant(*scale);
  return x;
}

/// How often each of `grams`, [grams, length], occurs in each row of `tokens` with its tokens `gap` apart.
Value occurrences(Value tokens, Value grams, int64_t gap) {
  const int64_t length = grams.extent(1);
  const int64_t places = std::max<int64_t>(tokens.extent(1) - (length - 1) * gap, 0);
  const Value runs = insert_axis(windows(tokens, {{.size = length, .count = places, .dilation = gap}}, 0.0), 2);
  return sum(cast(reduce(Function::Minimum, equal(runs, grams), {3}, false), F32), {1}, false);
}

Value tf_idf_vectorizer(const OnnxNode& node) {
  const Value pool = node.builder().constant(node.list("pool"));
  const Value x = cast(node.input(0), pool.type());
  const Value tokens = x.rank() == 1 ? insert_axis(x, 0) : reshape(x, node.input(0, 2).shape());
  std::vector<int64_t> starts = node.integers("ngram_counts");
  starts.push_back(pool.size());
  std::vector<Value> counts;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const int64_t size = bounded(starts[length], "ngram_counts", 0) - bounded(starts[length - 1], "ngram_counts", 0);
    const Value grams = reshape(slice(pool, 0, starts[length - 1], size), {size / length, length});
    counts.push_back(filled(node.builder(), F32, {tokens.extent(0), size / length}, 0.0));
    if (length < node.integer("min_gram_length") || length > node.integer("max_gram_length")) continue;
    const int64_t widest = length == 1 ? 1 : std::min<int64_t>(node.integer("max_skip_count"), tokens.extent(1)) + 1;
    node.unroll(std::max<int64_t>(widest, 0));
    for (int64_t gap = 1; gap <= widest; ++gap) counts.back() = counts.back() + occurrences(tokens, grams, gap);
  }

  const std::vector<int64_t> columns = node.integers("ngram_indexes");
  if (columns.empty()) throw ModelError("the attribute ngram_indexes is missing");
  const Value zeros =
      filled(node.builder(), F32, {tokens.extent(0), bounded(std::ranges::max(columns), "ngram_indexes", 0) + 1}, 0.0);
  const Value places = node.builder().constant(Tensor::of_integers({std::ssize(columns)}, columns));
  Value y = scatter(zeros, places, concat(counts, 1), {1, Function::Add});
  const std::string_view mode = node.choice("mode");
  if (mode == "IDF") y = minimum(y, 1);
  if (mode != "TF" && node.has("weights")) y = y * vector_of(node.builder(), F32, node.reals("weights"));
  return x.rank() == 1 ? pick(y, 0, 0) : y;
}

}  // namespace

OperatorTable feature_operators() {
  return {
      {"TfIdfVectorizer",
       tf_idf_vectorizer,
       {1,
        "max_gram_length max_skip_count min_gram_length mode=TF|IDF|TFIDF ngram_counts ngram_indexes pool_int64s "
        "pool_strings weights"}},
      {"ai.onnx.ml.ArrayFeatureExtractor", array_feature_extractor, {2}},
      {"ai.onnx.ml.Binarizer", binarizer, {1, "threshold"}},
      {"ai.onnx.ml.LabelEncoder",
       label_encoder,
       {1,
        "classes_strings default_float default_int64 default_string default_tensor keys_floats keys_int64s "
        "keys_strings keys_tensor values_floats values_int64s values_strings values_tensor"}},
      {"ai.onnx.ml.Scaler", scaler, {1, "offset scale"}},
  };
}

}  // namespace infer
