#include "tools/boxes/boxes.hpp"

#include <fmt/core.h>
#include <stb_easy_font.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

namespace infer {
namespace {

using Colour = std::array<uint8_t, 3>;

/// All are dark enough for white letters.
constexpr std::array<Colour, 10> kClassColours{{{220, 30, 40},
                                                {20, 110, 220},
                                                {10, 140, 60},
                                                {210, 100, 0},
                                                {140, 50, 200},
                                                {0, 135, 150},
                                                {205, 30, 140},
                                                {120, 120, 0},
                                                {130, 75, 40},
                                                {60, 60, 170}}};

void fill_rectangle(Image& image, int64_t left, int64_t top, int64_t right, int64_t bottom, const Colour& colour) {
  for (int64_t y = std::max(top, 0L); y < std::min(bottom, image.size().height); ++y) {
    for (int64_t x = std::max(left, 0L); x < std::min(right, image.size().width); ++x)
      std::ranges::copy(colour, image.pixel(y, x));
  }
}

/// The font has only ASCII's letters, so a label with others gives way to the class's number.
std::string tag_of(const DetectedBox& box) {
  const bool is_drawable =
      box.label && std::ranges::all_of(*box.label, [](char letter) { return letter >= ' ' && letter <= '~'; });
  return fmt::format("{:.40} {:.2f}", is_drawable ? *box.label : std::to_string(box.index), box.score);
}

/// Above a corner, or as near to that as the image allows.
void draw_tag(Image& image, std::string text, int64_t left, int64_t top, int64_t zoom, const Colour& colour) {
  constexpr int64_t kHeight = 11;
  constexpr size_t kMostStrokesALetter = 16;
  struct Vertex {
    float x;
    float y;
    std::array<float, 2> unused;
  };
  const int64_t width = (stb_easy_font_width(text.data()) + 3) * zoom;
  left = std::max(std::min(left, image.size().width - width), 0L);
  top = std::max(top - kHeight * zoom, 0L);
  fill_rectangle(image, left, top, left + width, top + kHeight * zoom, colour);

  std::vector<std::array<Vertex, 4>> strokes(text.size() * kMostStrokesALetter);
  strokes.resize(stb_easy_font_print(2, 2, text.data(), nullptr, strokes.data(),
                                     static_cast<int>(std::span(strokes).size_bytes())));
  for (const std::array<Vertex, 4>& corners : strokes) {
    fill_rectangle(image, left + std::lround(corners[0].x) * zoom, top + std::lround(corners[0].y) * zoom,
                   left + std::lround(corners[2].x) * zoom, top + std::lround(corners[2].y) * zoom, {255, 255, 255});
  }
}

}  // namespace

std::vector<DetectedBox> boxes_in(const Tensor& detections, const std::optional<Transform>& transform,
                                  const std::vector<std::string>& labels) {
  const std::vector<double> numbers = detections.doubles();
  std::vector<DetectedBox> boxes;
  for (std::span row = numbers; !row.empty() && row[4] > 0; row = row.subspan(detections.shape().back())) {
    DetectedBox box{.score = static_cast<float>(row[4]), .index = to_integer(row[5])};
    for (size_t side = 0; side < box.sides.size(); ++side) {
      double place = row[side];
      if (transform) {
        const auto end = static_cast<double>(side % 2 == 0 ? transform->photo.width : transform->photo.height);
        place = std::clamp(place * transform->scale[side % 2] + transform->offset[side % 2], 0.0, end);
      }
      box.sides[side] = static_cast<float>(place);
    }
    if (box.index >= 0 && box.index < std::ssize(labels)) box.label = labels[box.index];
    // One that lay in the padding has nothing left.
    if (box.sides[0] < box.sides[2] && box.sides[1] < box.sides[3]) boxes.push_back(std::move(box));
  }
  return boxes;
}

void draw_boxes(Image& photo, const std::vector<DetectedBox>& boxes) {
  const int64_t zoom = 1 + std::max(photo.size().width, photo.size().height) / 1000;
  const int64_t line = 2 * zoom;
  // The best comes last, and so on top.
  for (const DetectedBox& box : std::views::reverse(boxes)) {
    const Colour& colour = kClassColours[static_cast<size_t>(box.index) % kClassColours.size()];
    const int64_t left = std::lround(box.sides[0]);
    const int64_t top = std::lround(box.sides[1]);
    const int64_t right = std::lround(box.sides[2]);
    const int64_t bottom = std::lround(box.sides[3]);
    for (const int64_t x : {left, right - line}) fill_rectangle(photo, x, top, x + line, bottom, colour);
    for (const int64_t y : {top, bottom - line}) fill_rectangle(photo, left, y, right, y + line, colour);
    draw_tag(photo, tag_of(box), left, top, zoom, colour);
  }
}

}  // namespace infer
