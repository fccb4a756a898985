#include <algorithm>

#include "importer/operators/control/iteration.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"
#include "importer/operators/tables/scores.hpp"

// Linear models, and support vector machines, which are linear in a kernel's values.

namespace infer {
namespace {

Value list_value(const OnnxNode& node, std::string_view name) { return node.builder().constant(node.list(name)); }

/// A list as a matrix whose rows are as long as those of `x`.
Value rows_like(const OnnxNode& node, std::string_view name, Value x) {
  const Tensor list = node.list(name);
  const int64_t columns = x.extent(1);
  if (columns == 0 || list.size() % columns != 0)
    throw ModelError("its {} {} do not suit rows of {} columns", list.size(), name, columns);
  return node.builder().constant(list.reshaped({list.size() / columns, columns}));
}

/// Throws a ModelError unless there are `count`, which is what catches an input of the wrong width.
Value require_scores(Value scores, int64_t count) {
  if (scores.extent(1) != count) throw ModelError("its coefficients are for another number of columns");
  return scores;
}

Value linear_scores(const OnnxNode& node, std::string_view offsets) {
  const Value x = feature_rows(node);
  const Value scores = matmul(x, transposed(rows_like(node, "coefficients", x)));
  return node.optional_list(offsets) ? scores + list_value(node, offsets) : scores;
}

Value linear_regressor(const OnnxNode& node) {
  return transformed(require_scores(linear_scores(node, "intercepts"), node.count("targets", 1)),
                     node.choice("post_transform"));
}

Items linear_classifier(const OnnxNode& node) {
  const Value scores = linear_scores(node, "intercepts");
  const bool is_one_of_two = scores.extent(1) == 1 && node.list("classlabels").size() == 2;
  return classified(node, is_one_of_two ? for_both_classes(scores, false) : scores);
}

/// [rows, others]. Differences are taken first, since the expanded square loses small distances.
Value squared_distances(Value rows, Value others) {
  const Value differences = insert_axis(rows, 1) - others;
  return sum(differences * differences, {2}, false);
}

Value distances(const OnnxNode& node) {
  const Value squares = squared_distances(node.input(0, 2), node.input(1, 2));
  return node.choice("metric") == "euclidean" ? sqrt(squares) : squares;
}

/// [rows, support vectors].
Value kernel_values(const OnnxNode& node, int64_t count) {
  const Value x = feature_rows(node);
  const Value vectors = rows_like(node, "support_vectors", x);
  if (vectors.extent(0) != count) throw ModelError("its support vectors are for another number of columns");
  std::vector<double> parameters = node.reals("kernel_params");
  parameters.resize(3);
  const double gamma = parameters[0];
  const std::string_view kernel = node.choice("kernel_type");
  if (kernel == "RBF") return exp(squared_distances(x, vectors) * -gamma);
  const Value products = matmul(x, transposed(vectors));
  if (kernel == "LINEAR") return products;
  const Value affine = products * gamma + parameters[1];
  return kernel == "POLY" ? power(affine, parameters[2]) : tanh(affine);
}

Value support_vector_regressor(const OnnxNode& node) {
  const int64_t count = node.integer("n_supports", 0);
  const Value score = count > 0 ? matmul(kernel_values(node, count), append_axes(list_value(node, "coefficients"), 1)) +
                                      list_value(node, "rho")
                                : require_scores(linear_scores(node, "rho"), 1);
  if (node.flag("one_class")) return where(less(0, score), Operand(1).like(score), -1);
  return transformed(score, node.choice("post_transform"));
}

/// Every pair of classes has a duel, and those are numbered (0, 1), (0, 2) and so on, then (1, 2).
class Duels {
 public:
  Duels(Builder& builder, int64_t classes)
      : builder_(builder),
        classes_(classes),
        own_(positions(builder, {classes, classes}, 0)),
        rival_(positions(builder, {classes, classes}, 1)) {}

  /// [rows, duels], from what each class adds to its duel with each of the others: [rows, classes * (classes - 1)].
  Value joined(Value shares) const {
    std::vector<int64_t> firsts;
    std::vector<int64_t> seconds;
    for (int64_t first = 0; first < classes_; ++first) {
      for (int64_t second = first + 1; second < classes_; ++second) {
        firsts.push_back(first * (classes_ - 1) + second - 1);
        seconds.push_back(second * (classes_ - 1) + first);
      }
    }
    const auto at = [&](const std::vector<int64_t>& places) {
      return take(shares, 1, builder_.constant(Tensor::of_integers({std::ssize(places)}, places)));
    };
    return at(firsts) + at(seconds);
  }

  /// [rows, classes, classes]: each class's share of its duel with each other, given those of the duels' first classes.
  Value table(Value shares) const {
    const Value first = minimum(own_, rival_);
    const Value duel = first * (2 * classes_ - 1 - first) / 2 + maximum(own_, rival_) - first - 1;
    const Value share = take(shares, 1, where(is_diagonal(), 0, duel));
    return where(is_diagonal(), 0, where(less(own_, rival_), share, 1 - share));
  }

  Value is_diagonal() const { return equal(own_, rival_); }

 private:
  Builder& builder_;
  int64_t classes_;
  Value own_;
  Value rival_;
};

/// The class probabilities that best explain the duels' (Wu, Lin and Weng, 2004). Trained models give the answer at
/// which LIBSVM's sweeps over the classes stop, a little short of the optimum, so each row stops there too.
Value coupled_probabilities(const OnnxNode& node, const Duels& duels, Value chances) {
  constexpr int64_t kMostSweeps = 8;
  const int64_t classes = chances.extent(1);
  const Value against = transposed(chances);
  const Value diagonal = sum(against * against, {2}, false);
  const Value matrix = where(duels.is_diagonal(), append_axes(diagonal, 1), -against * chances);
  const Value places = positions(node.builder(), {classes}, 0);

  const auto step = [&](Value counter, const Items& state) {
    node.unroll(1);
    const Value estimate = as_tensor(state[0]);
    // The turn is data, so that every step runs the same kernels.
    const Value is_turn = equal(places, counter % classes);
    const Value slopes = sum(matrix * insert_axis(estimate, 1), {2}, false);
    const Value errors = sum(estimate * slopes, {1}, true) - slopes;
    const Value is_close =
        less(reduce(Function::Maximum, abs(errors), {1}, true), 0.005 / static_cast<double>(classes));
    const Value is_done = as_tensor(state[1]) | (is_close & equal(counter % classes, 0));
    const Value changes = where(is_turn & ~is_done, errors / diagonal, 0);
    return Items{(estimate + changes) / (sum(changes, {1}, true) + 1), is_done};
  };
  const Items start{filled(node.builder(), DataType::F32, diagonal.shape(), 1.0 / static_cast<double>(classes)),
                    filled(node.builder(), DataType::Bool, slice(diagonal, 1, 0, 1).shape(), 0.0)};
  return as_tensor(iterate(node, {.steps = kMostSweeps * classes, .state = start, .step = step}).state[0]);
}

Items support_vector_classifier(const OnnxNode& node) {
  constexpr int64_t kMostClasses = 2048;
  const std::vector<int64_t> counts = node.integers("vectors_per_class");
  int64_t total = 0;
  for (const int64_t count : counts) total += bounded(count, "vectors_per_class", 0);
  if (total == 0) return classified(node, linear_scores(node, "rho"));
  const auto classes = std::ssize(counts);
  if (classes < 2 || classes > kMostClasses) throw ModelError("it cannot have {} classes", classes);

  const Value kernels = kernel_values(node, total);
  const Value coefficients = reshape(list_value(node, "coefficients"), {classes - 1, total});
  std::vector<Value> shares;
  for (int64_t start = 0; const int64_t count : counts) {
    shares.push_back(matmul(slice(kernels, 1, start, count), transposed(slice(coefficients, 1, start, count))));
    start += count;
  }
  const Duels duels(node.builder(), classes);
  const Value margins = duels.joined(concat(shares, 1)) + list_value(node, "rho");
  const Value labels = best_labels(node, sum(duels.table(cast(less(0, margins), DataType::F32)), {2}, false));

  Value scores = classes == 2 ? for_both_classes(margins, false) : margins;
  if (node.optional_list("prob_a")) {
    const Value chances = sigmoid(-(margins * list_value(node, "prob_a") + list_value(node, "prob_b")));
    scores = coupled_probabilities(node, duels, duels.table(clamp(chances, 1e-7, 1 - 1e-7)));
  }
  return {labels, transformed(scores, node.choice("post_transform"))};
}

}  // namespace

OperatorTable linear_model_operators() {
  return {
      {"ai.onnx.ml.LinearClassifier",
       linear_classifier,
       {1, "classlabels_ints classlabels_strings coefficients intercepts multi_class", kTransformAttribute}},
      {"ai.onnx.ml.LinearRegressor", linear_regressor, {1, "coefficients intercepts targets", kTransformAttribute}},
      {"ai.onnx.ml.SVMClassifier",
       support_vector_classifier,
       {1,
        "classlabels_ints classlabels_strings coefficients kernel_params kernel_type=LINEAR|POLY|RBF|SIGMOID prob_a "
        "prob_b rho support_vectors vectors_per_class",
        kTransformAttribute}},
      {"ai.onnx.ml.SVMRegressor",
       support_vector_regressor,
       {1, "coefficients kernel_params kernel_type=LINEAR|POLY|RBF|SIGMOID n_supports one_class rho support_vectors",
        kTransformAttribute}},
      {"com.microsoft.CDist", distances, {2, "metric=sqeuclidean|euclidean"}},
  };
}

}  // namespace infer
