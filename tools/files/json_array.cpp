#include "tools/files/json_array.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "graph/data/strings.hpp"
#include "graph/error.hpp"

namespace infer {

Tensor decode_json_array(std::string_view text, std::string_view source) {
  using Item = const nlohmann::json*;
  constexpr size_t kMostAxes = 32;
  const auto document = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  const auto refusal = [&] {
    return UsageError("{} is not a JSON list of numbers, or of equally long lists; save the array as a .npy file",
                      source);
  };
  // One level at a time.
  Shape shape;
  std::vector<Item> items{&document};
  while (!items.empty() && items.front()->is_array() && shape.size() < kMostAxes) {
    shape.push_back(std::ssize(*items.front()));
    std::vector<Item> inner;
    for (const Item list : items) {
      if (!list->is_array() || std::ssize(*list) != shape.back()) throw refusal();
      for (const nlohmann::json& item : *list) inner.push_back(&item);
    }
    items = std::move(inner);
  }
  if (!items.empty() && std::ranges::all_of(items, &nlohmann::json::is_string)) {
    std::vector<std::string> texts;
    for (const Item item : items) texts.push_back(*item);
    return string_tensor(shape, texts);
  }
  if (!std::ranges::all_of(items, [](Item item) { return item->is_number() || item->is_boolean(); })) throw refusal();
  const auto is_whole = [](Item item) {
    return !item->is_number_float() && !(item->is_number_unsigned() && item->get<int64_t>() < 0);
  };
  return Tensor::generate(std::ranges::all_of(items, is_whole) ? DataType::I64 : DataType::F64, shape,
                          [&](int64_t offset) -> Scalar {
                            const Item item = items[offset];
                            if (item->is_boolean()) return int64_t{item->get<bool>()};
                            return is_whole(item) ? Scalar(item->get<int64_t>()) : item->get<double>();
                          });
}

}  // namespace infer
