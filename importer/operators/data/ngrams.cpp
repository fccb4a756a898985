#include <algorithm>

#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

using enum DataType;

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

OperatorTable ngram_operators() {
  return {
      {"TfIdfVectorizer",
       tf_idf_vectorizer,
       {1,
        "max_gram_length max_skip_count min_gram_length mode=TF|IDF|TFIDF ngram_counts ngram_indexes pool_int64s "
        "pool_strings weights"}},
  };
}

}  // namespace infer
