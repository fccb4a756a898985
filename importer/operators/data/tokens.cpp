#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <memory>
#include <span>

#include "graph/data/strings.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

// Operators that turn tokens into features. The host looks tokens up, in time that does not grow with the vocabulary.

namespace infer {
namespace {

class GramCounter {
 public:
  explicit GramCounter(const OnnxNode& node)
      : widest_gap_(bounded(node.integer("max_skip_count"), "max_skip_count", 0) + 1) {
    const std::vector<int64_t> pool = node.list("pool").integers();
    const std::vector<int64_t> columns = node.list("ngram_indexes").integers();
    for (const int64_t column : columns) width_ = std::max<int64_t>(width_, bounded(column, "ngram_indexes", 0) + 1);
    std::vector<int64_t> starts = node.integers("ngram_counts");
    starts.push_back(std::ssize(pool));
    if (starts[0] < 0 || !std::ranges::is_sorted(starts)) throw ModelError("ngram_counts does not suit the pool");
    for (int64_t length = 1, gram = 0; length < std::ssize(starts); ++length) {
      if (length >= node.integer("min_gram_length") && length <= node.integer("max_gram_length"))
        lengths_.push_back(length);
      for (int64_t at = starts[length - 1]; at + length <= starts[length]; at += length)
        columns_.emplace(std::vector(pool.begin() + at, pool.begin() + at + length), columns.at(gram++));
    }
  }

  /// How often each gram occurs in each row of [rows, tokens].
  Tensor counts_in(const Tensor& rows) const {
    const std::vector<int64_t> tokens = rows.integers();
    const Shape shape{rows.shape()[0], width_};
    const int64_t count = rows.shape()[1];
    std::vector<float> counts(element_count(shape));
    for (int64_t row = 0; row < shape[0]; ++row)
      add_row(std::span(tokens).subspan(row * count, count), std::span(counts).subspan(row * width_, width_));
    return Tensor::of_floats(shape, counts);
  }

 private:
  void add_row(std::span<const int64_t> tokens, std::span<float> counts) const {
    for (const int64_t length : lengths_) {
      std::vector<int64_t> gram(length);
      for (int64_t gap = 1; gap <= (length == 1 ? 1 : std::min<int64_t>(widest_gap_, std::ssize(tokens))); ++gap) {
        for (int64_t first = 0; first + (length - 1) * gap < std::ssize(tokens); ++first) {
          for (int64_t place = 0; place < length; ++place) gram[place] = tokens[first + place * gap];
          if (const auto found = columns_.find(gram); found != columns_.end()) ++counts[found->second];
        }
      }
    }
  }

  int64_t widest_gap_;
  int64_t width_ = 0;
  std::vector<int64_t> lengths_;
  std::map<std::vector<int64_t>, int64_t> columns_;
};

Value tf_idf_vectorizer(const OnnxNode& node) {
  const bool is_one_row = node.input(0).rank() == 1;
  const Value rows = is_one_row ? insert_axis(node.input(0), 0) : node.input(0, 2);
  if ((rows.type() == DataType::String) != (node.list("pool").type() == DataType::String))
    throw ModelError("its pool does not hold {}", name_of(rows.type()));
  const auto counter = std::make_shared<const GramCounter>(node);
  Value y = node.compute({rows}, [counter](const std::vector<Tensor>& operands) {
    return std::vector{counter->counts_in(operands[0])};
  })[0];
  const std::string_view mode = node.choice("mode");
  if (mode == "IDF") y = minimum(y, 1);
  if (mode != "TF" && node.has("weights")) y = y * vector_of(node.builder(), DataType::F32, node.reals("weights"));
  return is_one_row ? pick(y, 0, 0) : y;
}

/// MurmurHash3 with 32 bits, by which scikit-learn picks a token's column.
uint32_t murmur_hash(std::span<const std::byte> bytes, uint32_t hash) {
  for (size_t at = 0; at < bytes.size(); at += 4) {
    uint32_t word = 0;
    std::memcpy(&word, &bytes[at], std::min<size_t>(bytes.size() - at, 4));
    hash ^= std::rotl(word * 0xcc9e2d51U, 15) * 0x1b873593U;
    if (at + 4 <= bytes.size()) hash = std::rotl(hash, 13) * 5 + 0xe6546b64U;
  }
  hash ^= static_cast<uint32_t>(bytes.size());
  hash = (hash ^ (hash >> 16)) * 0x85ebca6bU;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35U;
  return hash ^ (hash >> 16);
}

Value hashes(const OnnxNode& node) {
  const DataType type = node.flag("positive", true) ? DataType::U32 : DataType::I32;
  const auto seed = static_cast<uint32_t>(node.integer("seed", 0));
  return node.compute({node.input(0)}, [=](const std::vector<Tensor>& operands) {
    const Tensor& x = operands[0];
    return std::vector{Tensor::generate(type, x.shape(), [&](int64_t at) {
      if (x.type() != DataType::String)
        return int64_t{murmur_hash(x.bytes().subspan(at * size_of(x.type()), size_of(x.type())), seed)};
      const std::string_view text = string_of_number(to_integer(x.at(at)));
      return int64_t{murmur_hash(std::as_bytes(std::span(text)), seed)};
    })};
  })[0];
}

}  // namespace

OperatorTable token_operators() {
  return {
      {"TfIdfVectorizer",
       tf_idf_vectorizer,
       {1,
        "max_gram_length max_skip_count min_gram_length mode=TF|IDF|TFIDF ngram_counts ngram_indexes pool_int64s "
        "pool_strings weights"}},
      {"com.microsoft.MurmurHash3", hashes, {1, "positive seed"}},
  };
}

}  // namespace infer
