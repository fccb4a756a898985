#include "engine/generation/decoder_ports.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "engine/files/words.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "graph/error.hpp"

namespace infer {

DecoderPorts::DecoderPorts(const Model& model) {
  std::optional<PortDeclaration> tokens;
  const std::map<std::string, std::optional<PortDeclaration>*> roles{{"input_ids", &tokens},
                                                                     {"decoder_input_ids", &tokens},
                                                                     {"attention_mask", &mask},
                                                                     {"decoder_attention_mask", &mask},
                                                                     {"position_ids", &positions},
                                                                     {"cache_position", &cache_positions},
                                                                     {"use_cache_branch", &has_cache},
                                                                     {"num_logits_to_keep", &logits_to_keep},
                                                                     {"logits_to_keep", &logits_to_keep},
                                                                     {"encoder_attention_mask", &encoder_mask},
                                                                     {"encoder_hidden_states", &encoder_states}};
  for (const PortDeclaration& input : required_inputs(model.inputs())) {
    const std::string& name = input.name;
    if (roles.contains(name)) {
      *roles.at(name) = input;
    } else if (name.starts_with("past") && input.shape) {
      const std::string_view stem = name.starts_with("past_key_values") ? "past_key_values" : "past";
      caches.push_back({input, "present" + name.substr(stem.size()), name.find(".encoder.") != std::string::npos});
    } else {
      throw ModelError("the decoder has the input {}, which a token loop cannot give", describe(input));
    }
  }
  const std::vector<std::string> outputs = names_of(model.outputs());
  const auto require_output = [&](const std::string& name) {
    if (std::ranges::count(outputs, name) != 0) return;
    throw ModelError("the model has no output \"{}\". Export it for generating text", name);
  };
  if (!tokens) throw ModelError("the model has no input \"input_ids\", so it is not a language model's decoder");
  ids = *tokens;
  require_output(kLogits);
  for (const CachePort& cache : caches) {
    if (!cache.is_of_encoder) require_output(cache.output);
  }
}

Shape cache_shape(const CachePort& cache, int64_t batch, int64_t rows, const LanguageFolder& folder) {
  Shape shape;
  bool has_rows = false;
  for (const Dimension& dimension : cache.input.shape.value()) {
    if (dimension.extent) {
      shape.push_back(*dimension.extent);
    } else if (shape.empty()) {
      shape.push_back(batch);
    } else if (!std::exchange(has_rows, true)) {
      shape.push_back(rows);
    } else if (folder.head_size && shape.size() + 1 == cache.input.shape->size()) {
      shape.push_back(*folder.head_size);
    } else {
      throw ModelError("neither the model nor its configuration gives the size of input {}", describe(cache.input));
    }
  }
  return shape;
}

Tensor integers_for(const PortDeclaration& input, Shape shape, const std::vector<int64_t>& values) {
  return Tensor::of_integers(std::move(shape), values).converted(input.type);
}

Value last_logits(Value logits) {
  if (logits.rank() == 3) logits = slice(logits, 1, logits.extent(1) - 1, 1);
  return cast(logits, DataType::F32);
}

}  // namespace infer
