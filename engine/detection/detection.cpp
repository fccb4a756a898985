#include "engine/detection/detection.hpp"

#include <algorithm>
#include <utility>

#include "engine/detection/heads.hpp"
#include "engine/files/words.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

constexpr int64_t kScoreColumn = 4;
constexpr int64_t kClassColumn = 5;

Value as_column(Value list) { return reshape(list, {list.extent(0), list.extent(1), 1}); }

/// The first `count` of [images, rows, numbers], once the rows are in descending order of `keys`.
Value best_rows(Value rows, Value keys, int64_t count) {
  const Shape shape{rows.extent(0), count, rows.extent(2)};
  const Coordinates position = coordinates_of(shape);
  const Value order = slice(sorted_order(keys, 1, /*descending=*/true), 1, 0, count);
  return gather(rows, shape, {position[0], std::nullopt, position[2]}, {as_column(order)});
}

/// How many rows hold all that pass. It grows by fours, so that a few plans serve every photo.
Value rows_needed(Value passes) {
  const Value most =
      reduce(Function::Maximum, reduce(Function::Add, cast(passes, DataType::I32), {1}, false), {0}, true);
  const int64_t all = passes.extent(1);
  int64_t size = std::min<int64_t>(all, 256);
  Value needed = broadcast(passes.builder().scalar(DataType::I32, size), {1});
  for (; size < all; size *= 4) needed = where(less(size, most), std::min(4 * size, all), needed);
  return needed;
}

/// For [images, rows, rows]: whether the row along the last axis comes first, has the same class and overlaps too much.
Value outranks(Value rows, double overlap) {
  const int64_t count = rows.extent(1);
  const auto own = [&](int64_t column) { return slice(rows, 2, column, 1); };
  const auto other = [&](int64_t column) { return reshape(own(column), {rows.extent(0), 1, count}); };
  const auto area = [](const auto& box) { return (box(2) - box(0)) * (box(3) - box(1)); };
  const auto shared_side = [&](int64_t side) {
    return maximum(minimum(own(side + 2), other(side + 2)) - maximum(own(side), other(side)), 0);
  };
  const Value shared = shared_side(0) * shared_side(1);
  const Value overlaps = less(maximum(area(own) + area(other) - shared, shared) * overlap, shared);
  const Shape pairs{count, count};
  const Value is_earlier = less(iota(rows.builder(), pairs, coordinates_of(pairs)[1] - coordinates_of(pairs)[0]), 0);
  return map(Function::And,
             {map(Function::And, {is_earlier, equal(own(kClassColumn), other(kClassColumn))}), overlaps});
}

/// The scores of sorted rows, with 0 for those that greedy suppression drops.
///
/// A round keeps the rows that no row kept by the last round outranks. That settles one more link of every chain of
/// overlaps, so a few rounds reach the greedy result, where the next one changes nothing.
Value surviving_scores(Value rows, double overlap, Staging& staging, const std::vector<ValueId>& live) {
  const int64_t images = rows.extent(0);
  const int64_t count = rows.extent(1);
  const auto scores = [&] { return reshape(slice(rows, 2, kScoreColumn, 1), {images, count}); };
  const auto round = [&](const std::vector<Value>& state) -> std::vector<Value> {
    const Value rivals = where(outranks(rows, overlap), reshape(state[1], {images, 1, count}), 0);
    const Value next = where(less(0, reduce(Function::Maximum, rivals, {2}, false)), 0, scores());
    return {less(0, reduce(Function::Maximum, map(Function::Abs, {next - state[1]}), {0, 1}, false)), next};
  };
  const Value goes_on = rows.builder().scalar(DataType::Bool, int64_t{1});
  return staging
      .repeat({.rounds = count, .has_condition = true, .state = {goes_on, scores()}, .round = round}, count, live)
      ->at(1);
}

Value detections_among(const Candidates& candidates, Staging& staging, const Detection& detection) {
  Builder& builder = candidates.scores.builder();
  const Value passes = less(detection.confidence, candidates.scores);
  const Value scores = where(passes, candidates.scores, 0);
  const Value all = concat({candidates.corners, as_column(scores), as_column(candidates.classes)}, 2);
  if (all.size() == 0) return all;

  std::vector<ValueId> live{all.id(), scores.id()};
  for (const Port& output : builder.graph().outputs) live.push_back(output.value);
  std::vector<Value> questions{rows_needed(passes)};
  for (const Candidates::Doubt& doubt : candidates.doubts) {
    questions.push_back(
        reduce(Function::Maximum, cast(reshape(doubt.holds, {all.extent(0)}), DataType::I32), {0}, true));
  }
  const std::vector<int64_t> answers = staging.read(concat(questions, 0), live).integers();
  for (size_t which = 1; which < answers.size(); ++which) {
    if (answers[which] != 0) throw UsageError("the outputs are ambiguous: {}", candidates.doubts[which - 1].message);
  }

  const Value rows = best_rows(all, scores, answers.front());
  live.push_back(rows.id());
  const Value kept = surviving_scores(rows, detection.overlap, staging, live);
  return best_rows(where(less(0, as_column(kept)), rows, 0), kept, rows.extent(1));
}

}  // namespace

Graph with_detections(Graph graph, Staging& staging, const Detection& detection, const Logger& log) {
  if (!detection.head.empty() && std::ranges::count(head_names(), detection.head) == 0) {
    throw UsageError("`head` takes one of {}, not \"{}\"", quoted_list(head_names()), detection.head);
  }
  Builder builder(std::move(graph));
  builder.begin_origin({"detect", std::string(kDetectionOperator)});
  const Candidates candidates = candidates_of(builder, detection);
  builder.output(std::string(kDetectionsOutput), detections_among(candidates, staging, detection));
  if (detection.head.empty())
    log(Severity::Note, fmt::format("reading the outputs as \"{}\"; `head` changes that", candidates.head));
  return std::move(builder.graph());
}

}  // namespace infer
