#include "engine/generation/fitting.hpp"

#include <algorithm>

#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"

namespace infer {
namespace {

struct Fitting {
  DecoderPorts ports;
  bool is_in_place;
  LanguageFolder folder;

  void operator()(ImportRequest& request) const {
    const auto binding_of = [&](const PortDeclaration& port) -> InputBinding& {
      return *std::ranges::find(request.inputs, port.name, &InputBinding::name);
    };
    const int64_t fresh = Shape(binding_of(ports.ids).shape).at(1);
    const int64_t capacity = Shape(binding_of(ports.caches[0].input).shape).at(kRowAxis);
    const DataType stored = binding_of(ports.caches[0].input).type.value();
    const bool has_past = !ports.has_cache || fresh == 1;
    // Tables of positions end with the context, and the mask's width may choose among them.
    const int64_t context = folder.context_for(capacity);
    const int64_t past = !has_past ? 0 : is_in_place ? capacity : std::min(capacity, context - fresh);

    const auto lengths = std::make_shared<std::optional<Value>>();
    binding_of(ports.mask.value()).prepare = [=, this](Value given) {
      *lengths = given;
      return cast(mask_for(given, past, fresh), ports.mask->type);
    };
    if (ports.has_cache) {
      binding_of(*ports.has_cache).prepare = [=](Value given) {
        return broadcast(given.builder().scalar(DataType::Bool, int64_t{has_past}), given.shape());
      };
    }
    // A prompt's logits are not needed, and they are the widest product.
    request.outputs.clear();
    for (const CachePort& cache : ports.caches) {
      binding_of(cache.input).prepare = [past, type = cache.input.type](Value given) {
        return cast(slice(given, kRowAxis, 0, past), type);
      };
      request.outputs.push_back(cache.output);
    }
    if (fresh == 1) request.outputs.emplace_back(DecoderPorts::kLogits);
    request.conclude = [=, this](const std::string& name, Value output) {
      if (name == DecoderPorts::kLogits) return last_logits(output);
      return cast(new_rows(output, lengths->value(), past, fresh), stored);
    };
  }

  Value mask_for(Value lengths, int64_t past, int64_t fresh) const {
    const Extents shape{1, is_in_place && past > 0 ? past : past + fresh};
    const Value row = iota(lengths.builder(), shape, coordinates_of(shape)[1]);
    if (is_in_place) return less(row, lengths + fresh);
    return less(where(less(row, past), row, -1), lengths);
  }

  Value new_rows(Value present, Value lengths, int64_t past, int64_t fresh) const {
    if (!is_in_place) return slice(present, kRowAxis, past, fresh);
    Extents shape = present.shape();
    shape.at(kRowAxis) = fresh;
    const Extents column{1, 1, fresh, 1};
    const Value rows =
        reshape(lengths, {shape[0], 1, 1, 1}) + iota(present.builder(), column, coordinates_of(column)[2]);
    const Coordinates at = coordinates_of(shape);
    return gather(present, shape, {at[0], at[1], std::nullopt, at[3]}, {rows});
  }
};

}  // namespace

bool writes_into_past(const Model& decoder) {
  return decoder.operator_counts().contains("com.microsoft.GroupQueryAttention");
}

std::function<void(ImportRequest&)> fitting_for(const Model& decoder, const LanguageFolder& folder) {
  return Fitting{DecoderPorts(decoder), writes_into_past(decoder), folder};
}

}  // namespace infer
