#include "engine/detection/heads.hpp"

#include <algorithm>
#include <cctype>
#include <functional>
#include <utility>

#include "engine/detection/yolo_layout.hpp"
#include "engine/files/words.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

/// Coordinates that all stay under this are fractions of the image, or of a grid's cell. They overhang, so it is
/// above 1.
constexpr double kLargestFraction = 4;
constexpr double kLargestCellOffset = 12;

struct HeadOutput {
  std::string name;
  Value value;  ///< In f32.
  bool is_integer;
};

bool mentions(std::string text, std::initializer_list<std::string_view> words) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return std::ranges::any_of(words, [&](std::string_view word) { return text.find(word) != std::string::npos; });
}

// These take [images, boxes, numbers].
Value numbers_of(Value boxes, int64_t first, int64_t count) { return slice(boxes, 2, first, count); }
Value number_at(Value boxes, int64_t which) {
  return reshape(numbers_of(boxes, which, 1), {boxes.extent(0), boxes.extent(1)});
}
Value greatest_number(Value boxes) { return reduce(Function::Maximum, boxes, {2}, false); }
Value greatest_magnitude(Value boxes) { return reduce(Function::Maximum, map(Function::Abs, {boxes}), {1, 2}, true); }

Value corners_of(Value centred) {
  const Value half = numbers_of(centred, 2, 2) * 0.5;
  return concat({numbers_of(centred, 0, 2) - half, numbers_of(centred, 0, 2) + half}, 2);
}

/// The share of each image's boxes for which a condition holds.
Value share_of(Value holds) { return mean(cast(holds, DataType::F32), {1}, true); }

class HeadDecoder {
 public:
  HeadDecoder(Builder& builder, const Detection& detection) : builder_(builder), detection_(detection) {
    const Graph& graph = builder.graph();
    const auto image =
        std::ranges::find_if(graph.inputs, [&](const Port& port) { return graph[port.value].rank() >= 3; });
    if (image == graph.inputs.end()) throw UsageError("`detect` needs a model that takes an image");
    const Shape shape = graph[image->value].shape;
    const size_t height_axis = shape.size() - (shape.back() > 3 ? 2 : 3);
    height_ = shape[height_axis];
    width_ = shape[height_axis + 1];
    for (const auto& [name, id] : std::vector(graph.outputs)) {
      const Value value(builder, id);
      if (value.type() != DataType::String)
        outputs_.push_back({name, cast(value, DataType::F32), !is_float(value.type())});
    }
  }

  Candidates decode() {
    // Masks' prototypes and undecoded grids, which have more axes, may come beside a YOLO's boxes.
    const auto is_list = [](const HeadOutput& output) {
      return output.value.rank() <= 3 || output.value.extent(-1) == 4;
    };
    const bool is_yolo =
        detection_.head.empty() ? std::ranges::count_if(outputs_, is_list) == 1 : detection_.head.starts_with("yolo");
    if (!is_yolo) return from_boxes_and_scores();
    const auto output = std::ranges::find(outputs_, 3, [](const HeadOutput& each) { return each.value.rank(); });
    if (output == outputs_.end()) throw refusal();
    const bool has_masks = outputs_.size() == 2 && outputs_[1].value.rank() == 4;
    return from_yolo(output->value, has_masks ? outputs_[1].value.extent(1) : Extent());
  }

 private:
  UsageError refusal() const {
    std::string shapes;
    for (const HeadOutput& output : outputs_)
      shapes += fmt::format("\n  {} ({})", output.name, to_string(output.value.shape()));
    return UsageError(
        "`detect` finds no boxes and scores among these outputs; pick them with `outputs`, or name a `head`:{}",
        shapes);
  }

  Value in_pixels(Value corners) const {
    const auto width = static_cast<float>(width_);
    const auto height = static_cast<float>(height_);
    const Value sides = builder_.constant(Tensor::of_floats({4}, {width, height, width, height}));
    return where(less(greatest_magnitude(corners), kLargestFraction), corners * sides, corners);
  }

  /// Each box takes its best class, of [images, boxes, classes].
  Candidates with_best_classes(std::string head, Value corners, Value scores) const {
    const Value best = reduce(Function::Maximum, scores, {2}, true);
    const Shape classes{scores.extent(2)};
    const Value numbers = cast(iota(builder_, classes, coordinates_of(classes)[0]), DataType::F32);
    return {std::move(head), corners, number_at(best, 0),
            reduce(Function::Minimum, where(equal(scores, best), numbers, classes[0]), {2}, false)};
  }

  Candidates from_yolo(Value output, int64_t extra) const {
    const YoloLayout layout = yolo_layout_of(output.shape(), extra, height_, width_, detection_);
    const Value rows = layout.axis == 1 ? transpose(output, {0, 2, 1}) : output;
    const Value box = numbers_of(rows, 0, 4);
    if (layout.head == "yolov10") return {layout.head, in_pixels(box), number_at(rows, 4), number_at(rows, 5)};
    if (layout.head == "yolov8") {
      return with_best_classes(layout.head, in_pixels(corners_of(box)), numbers_of(rows, 4, layout.classes));
    }
    const Value scores = numbers_of(rows, 5, layout.classes) * numbers_of(rows, 4, 1);
    if (layout.head == "yolox") return with_best_classes(layout.head, corners_of(off_the_grids(box)), scores);
    Candidates candidates = with_best_classes(layout.head, in_pixels(corners_of(box)), scores);
    if (detection_.head.empty() && !strides_for(rows.extent(1), height_, width_).empty()) {
      const Value largest = greatest_magnitude(box);
      candidates.doubts.push_back(
          {map(Function::And, {less(0, largest), less(largest, kLargestCellOffset)}),
           R"(the boxes may be relative to a grid's cells; set `head` to "yolox" if so, else to "yolov5")"});
    }
    return candidates;
  }

  /// YOLOX gives a centre as its offset from a cell, and a size as its logarithm, both in strides.
  Value off_the_grids(Value box) const {
    std::vector<float> cells;
    for (const int64_t stride : strides_for(box.extent(1), height_, width_)) {
      for (int64_t y = 0; y * stride < height_; ++y) {
        for (int64_t x = 0; x * stride < width_; ++x) {
          cells.insert(cells.end(), {static_cast<float>(x), static_cast<float>(y), static_cast<float>(stride)});
        }
      }
    }
    if (cells.empty())
      throw UsageError("{} boxes do not fill YOLOX's grids on an image of {}x{}", box.extent(1), height_, width_);
    const Value grid = builder_.constant(Tensor::of_floats({1, box.extent(1), 3}, cells));
    return concat({numbers_of(box, 0, 2) + numbers_of(grid, 0, 2), exp(numbers_of(box, 2, 2))}, 2) *
           numbers_of(grid, 2, 1);
  }

  /// Takes away the output that fits. Of several, it is the first whose name has one of the words.
  std::optional<HeadOutput> take(const std::function<bool(const HeadOutput&)>& fits,
                                 std::initializer_list<std::string_view> words) {
    auto output = std::ranges::find_if(
        outputs_, [&](const HeadOutput& each) { return fits(each) && mentions(each.name, words); });
    if (output == outputs_.end()) {
      if (detection_.head.empty() && std::ranges::count_if(outputs_, fits) > 1) {
        throw UsageError(
            "which of {} holds the boxes and which the scores is ambiguous; name a `head`, and list the boxes first in "
            "`outputs`",
            quoted_list(names_of(outputs_)));
      }
      output = std::ranges::find_if(outputs_, fits);
    }
    if (output == outputs_.end()) return std::nullopt;
    HeadOutput taken = *output;
    outputs_.erase(output);
    return taken;
  }

  Candidates from_boxes_and_scores() {
    const UsageError unfit = refusal();
    const auto has_numbers = [](int64_t count) {
      return [count](const HeadOutput& each) {
        return each.value.rank() >= 2 && each.value.extent(-1) == count && !each.is_integer;
      };
    };
    std::optional<HeadOutput> found = take(has_numbers(4), {"box"});
    if (!found) found = take(has_numbers(5), {"box", "det"});
    if (!found) throw UsageError(unfit);
    const Shape given = found->value.shape();
    const bool has_batch = given.size() > 2;
    const Shape list{has_batch ? given[0] : 1, given[has_batch ? 1 : 0]};
    if (found->value.size() != element_count(list) * given.back()) throw UsageError(unfit);
    const auto holds_other_boxes = [&](const HeadOutput& each) {
      return has_numbers(4)(each) && each.value.size() != found->value.size();
    };
    if (std::ranges::any_of(outputs_, holds_other_boxes)) {
      throw UsageError(
          "the model gives boxes for several grids, which need its own anchors; `detect` does not decode those");
    }
    const Value boxes = reshape(found->value, {list[0], list[1], given.back()});

    const auto is_one_a_box = [&](const HeadOutput& each) {
      return each.value.size() == element_count(list) && !mentions(each.name, {"num", "count"});
    };
    const auto is_class = [&](const HeadOutput& each) {
      return is_one_a_box(each) &&
             (each.is_integer || (mentions(each.name, {"class", "label"}) && !mentions(each.name, {"score", "prob"})));
    };
    const std::optional<HeadOutput> classes = take(is_class, {"class", "label"});
    std::optional<Value> score = given.back() == 5 ? std::optional(number_at(boxes, 4)) : std::nullopt;
    if (const auto output = score ? std::nullopt : take(is_one_a_box, {"score", "conf"}))
      score = reshape(output->value, list);
    const std::string head = !detection_.head.empty()
                                 ? detection_.head
                                 : (found->name.starts_with("detection_boxes") ? "tensorflow" : "corners");
    if (score) {
      const Value numbers =
          classes ? reshape(classes->value, list) : broadcast(builder_.scalar(DataType::F32, 0.0), list);
      return with_doubts({head, corners_for(head, boxes), *score, numbers});
    }

    const auto is_table = [&](const HeadOutput& each) {
      return each.value.rank() == (has_batch ? 3 : 2) &&
             (each.value.extent(-2) == list[1] || each.value.extent(-1) == list[1]);
    };
    const std::optional<HeadOutput> table = take(is_table, {"score", "logit", "conf"});
    if (!table) throw UsageError(unfit);
    Value scores = reshape(table->value, {list[0], table->value.extent(-2), table->value.extent(-1)});
    if (scores.extent(1) != list[1]) scores = transpose(scores, {0, 2, 1});
    const bool has_logits = detection_.head.empty() ? mentions(table->name, {"logit"}) : head.ends_with("detr");
    return has_logits ? from_detr(boxes, scores) : with_doubts(from_table(head, corners_for(head, boxes), scores));
  }

  Value corners_for(const std::string& head, Value boxes) const {
    const auto part = [&](int64_t first) {
      return head == "tensorflow" ? slice(boxes, 2, first + 1, 2, -1) : numbers_of(boxes, first, 2);
    };
    return in_pixels(head == "centres" ? corners_of(boxes) : concat({part(0), part(2)}, 2));
  }

  Candidates with_doubts(Candidates candidates) const {
    if (!detection_.head.empty()) return candidates;
    const Value corners = candidates.corners;
    const Value is_inverted = less(0, greatest_number(numbers_of(corners, 0, 2) - numbers_of(corners, 2, 2)));
    const Value is_no_score = map(Function::Or, {less(candidates.scores, -1.5), less(1.5, candidates.scores)});
    candidates.doubts = {
        {less(0, share_of(is_no_score)),
         R"(the scores are not from 0 to 1; set `head` to "detr" or "rt-detr" for logits, else to "corners")"},
        {less(0.2, share_of(is_inverted)),
         R"(the boxes seem to be centres and sizes; set `head` to "centres" if so, else to "corners")"}};
    return candidates;
  }

  /// `unnamed` is how many of the classes may lack a label.
  void check_labels(int64_t classes, int64_t unnamed) const {
    const int64_t count = std::ssize(detection_.labels);
    if (count == 0 || (count <= classes && count >= classes - unnamed)) return;
    throw UsageError("there are {}, but the model has {} classes; `labels` needs one for each", counted(count, "label"),
                     classes);
  }

  /// An SSD's first class is the background. Labels show that, by naming it or by leaving it out; else the scores do,
  /// by adding up to 1 for every box, most of it in that class.
  Candidates from_table(const std::string& head, Value corners, Value scores) const {
    const int64_t classes = scores.extent(2);
    const std::vector<std::string>& labels = detection_.labels;
    check_labels(classes, 1);
    Candidates all = with_best_classes(head, corners, scores);
    if (classes == 1) return all;
    Candidates rest = with_best_classes(head, corners, numbers_of(scores, 1, classes - 1));
    if (!labels.empty() && std::ssize(labels) < classes) return rest;
    rest.classes = rest.classes + 1;
    if (!labels.empty() && mentions(labels.front(), {"background"})) return rest;
    const Value is_whole = less(map(Function::Abs, {reduce(Function::Add, scores, {2}, false) - 1}), 0.01);
    const Value has_background =
        map(Function::And, {less(0.99, share_of(is_whole)), less(0.5, share_of(equal(all.classes, 0)))});
    return {head, corners, where(has_background, rest.scores, all.scores),
            where(has_background, rest.classes, all.classes)};
  }

  /// DETR's last class is "no object". Its successors score each class by itself.
  Candidates from_detr(Value boxes, Value logits) const {
    const int64_t classes = logits.extent(2);
    const std::vector<std::string>& labels = detection_.labels;
    check_labels(classes, 1);
    const Value corners = in_pixels(corners_of(boxes));
    if (detection_.head.empty() ? names_every_object(labels, classes) || classes == 1 : detection_.head == "rt-detr") {
      return with_best_classes("rt-detr", corners, map(Function::Sigmoid, {logits}));
    }
    Candidates candidates = with_best_classes("detr", corners, numbers_of(softmax(logits, {2}), 0, classes - 1));
    if (detection_.head.empty() && labels.empty()) {
      candidates.doubts.push_back(
          {less(0.5, share_of(less(greatest_number(logits), 0))),
           R"(the logits seem to have no class for "no object"; set `head` to "rt-detr" if so, else to "detr")"});
    }
    return candidates;
  }

  Builder& builder_;
  const Detection& detection_;
  int64_t height_;
  int64_t width_;
  std::vector<HeadOutput> outputs_;
};

}  // namespace

std::vector<std::string> head_names() {
  return {"yolov5", "yolov8", "yolov10", "yolox", "detr", "rt-detr", "corners", "centres", "tensorflow"};
}

bool names_every_object(const std::vector<std::string>& labels, int64_t classes) {
  return !labels.empty() && std::ssize(labels) == classes && !mentions(labels.back(), {"object", "n/a", "background"});
}

Candidates candidates_of(Builder& builder, const Detection& detection) {
  return HeadDecoder(builder, detection).decode();
}

}  // namespace infer
