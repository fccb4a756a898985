// A cache of exactly the tokens so far, as the graph was exported to have it: each step's outputs stay on the device
// and are the next one's inputs. The items of a batch run one after another, so that none needs padding.

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "engine/files/words.hpp"
#include "engine/generation/decoder_ports.hpp"
#include "engine/generation/decoding.hpp"

namespace infer {
namespace {

void keep_last_logits(EngineOptions& options) {
  options.amend = [](ImportRequest& request) {
    request.conclude = [](const std::string& name, Value output) {
      return name == DecoderPorts::kLogits ? last_logits(output) : output;
    };
  };
}

Tensor ones_for(const PortDeclaration& mask, int64_t count) { return integers_for(mask, {1, count}, Tokens(count, 1)); }

Tokens thrice(const Tokens& numbers) {
  Tokens all;
  for (int copy = 0; copy < 3; ++copy) std::ranges::copy(numbers, std::back_inserter(all));
  return all;
}

/// The greatest size in the same class.
int64_t class_of(int64_t size) { return size <= 1 ? size : size_class(size).high; }

/// One of a folder's decoders.
struct StepGraph {
  DecoderPorts ports;
  Engine engine;
  std::vector<std::string> outputs;

  StepGraph(const Model& model, const Settings& settings)
      : ports(model), engine(open_engine(model, settings, keep_last_logits)), outputs(names_of(model.outputs())) {}
};

class GrowingCache : public Decoding {
 public:
  GrowingCache(const Model& decoder, LanguageFolder folder, const Settings& settings)
      : folder_(std::move(folder)), later_(decoder, settings), kernels_(later_.engine.device()) {
    if (folder_.first_decoder) first_.emplace(Model(*folder_.first_decoder), settings);
    if (folder_.encoder) encoder_ = open_engine(Model(*folder_.encoder), settings);
    if (encoder_ && !folder_.start_token) throw UsageError("the configuration gives no decoder_start_token_id");
    if (!encoder_ && (later_.ports.encoder_mask || later_.ports.encoder_states)) {
      throw UsageError("the decoder needs an encoder, but its folder has no encoder_model.onnx");
    }
  }

  Tokens start(const std::vector<Tokens>& prompts, int64_t steps) override {
    items_.resize(prompts.size());
    Tokens first;
    for (size_t which = 0; const Tokens& prompt : prompts) {
      Item& item = items_[which++];
      // These graphs may take several tokens only without a past.
      const bool can_go_on = !encoder_ && !first_ && !later_.ports.has_cache && item.fed < std::ssize(prompt) &&
                             std::equal(item.tokens.begin(), item.tokens.begin() + item.fed, prompt.begin());
      if (!can_go_on || folder_.context_for(item.fed) != folder_.context_for(std::ssize(prompt))) item = {};
      if (encoder_) item.encoded = encode(prompt);
      if (!encoder_) item.tokens.assign(prompt.begin(), prompt.end() - 1);
      first.push_back(encoder_ ? folder_.start_token.value() : prompt.back());
      build_ahead_for(item, steps);
    }
    return first;
  }

  Tokens step(const Tokens& tokens, const Draw& draw) override {
    Tokens chosen(tokens.size(), kNoToken);
    for (int64_t which = 0; which < std::ssize(tokens); ++which) {
      if (tokens[which] == kNoToken) continue;
      Item& item = items_[which];
      item.tokens.push_back(tokens[which]);
      const StepGraph& graph = item.fed == 0 && first_ ? *first_ : later_;
      const AnyTensors outputs = graph.engine.run(inputs_for(graph.ports, item), graph.outputs);
      const auto output = [&](const std::string& name) {
        const auto found = std::ranges::find(outputs, name, &AnyNamedTensor::name);
        if (found == outputs.end()) throw ModelError("the decoder has no output \"{}\"", name);
        return found->tensor;
      };
      std::map<std::string, AnyTensor> caches = item.caches;
      for (const CachePort& cache : later_.ports.caches) {
        if (item.fed == 0 || !cache.is_of_encoder) caches.insert_or_assign(cache.input.name, output(cache.output));
      }
      item.caches = std::move(caches);
      // A graph that was exported without a cache reads all the tokens every time.
      item.fed = item.caches.empty() ? 0 : std::ssize(item.tokens);
      chosen[which] =
          kernels_.choose(std::get<DeviceTensor>(output(DecoderPorts::kLogits)), draw.sampling, draw.step, which, {})
              .at(0);
    }
    return chosen;
  }

  void forget() override { items_.clear(); }
  const Engine& engine() const override { return later_.engine; }

 private:
  struct Item {
    Tokens tokens;
    int64_t fed = 0;  ///< How many of them the caches hold.
    std::map<std::string, AnyTensor> caches;
    std::optional<AnyTensor> encoded;
  };

  /// Runs a step on zeros in each size class that the item's later steps will reach, so that none waits for a build.
  void build_ahead_for(const Item& item, int64_t steps) {
    const int64_t encoded = item.encoded ? shape_of(*item.encoded).at(1) : 0;
    const int64_t end = std::min(std::ssize(item.tokens) + steps, folder_.context_length);
    for (int64_t past = std::ssize(item.tokens) + 1; past < end; past = std::max(class_of(past), past + 1)) {
      // The mask is one longer than the past, and may have a class of its own.
      const std::array classes{class_of(past), class_of(past + 1), class_of(encoded)};
      if (built_.contains(classes)) continue;
      Item blank{.tokens = Tokens(past + 1), .fed = later_.ports.caches.empty() ? 0 : past, .encoded = item.encoded};
      for (const CachePort& cache : later_.ports.caches) {
        const Shape shape = cache_shape(cache, 1, cache.is_of_encoder ? encoded : past, folder_);
        blank.caches.emplace(cache.input.name, zeros(cache.input.type, shape));
      }
      later_.engine.run(inputs_for(later_.ports, blank), later_.outputs);
      built_.insert(classes);
    }
  }

  AnyTensor encode(const Tokens& prompt) const {
    const Model& model = encoder_.value().model();
    AnyTensors inputs;
    for (const PortDeclaration& input : required_inputs(model.inputs())) {
      if (input.name != "input_ids" && input.name != "attention_mask") {
        throw ModelError("the encoder has the input {}, which a token loop cannot give", describe(input));
      }
      const int64_t count = std::ssize(prompt);
      inputs.push_back(
          {input.name, input.name == "input_ids" ? integers_for(input, {1, count}, prompt) : ones_for(input, count)});
    }
    return encoder_->run(inputs, names_of(model.outputs())).at(0).tensor;
  }

  AnyTensors inputs_for(const DecoderPorts& ports, const Item& item) const {
    const Tokens fresh(item.tokens.begin() + item.fed, item.tokens.end());
    const int64_t count = std::ssize(fresh);
    Tokens positions(count);
    std::iota(positions.begin(), positions.end(), item.fed);

    AnyTensors inputs{{ports.ids.name, integers_for(ports.ids, {1, count}, fresh)}};
    const auto give = [&](const std::optional<PortDeclaration>& port, const Shape& shape, const Tokens& values) {
      if (port) inputs.push_back({port->name, integers_for(*port, shape, values)});
    };
    if (ports.has_image_positions()) {
      give(ports.positions, {3, 1, count}, thrice(positions));
    } else {
      give(ports.positions, {1, count}, positions);
    }
    give(ports.cache_positions, {count}, positions);
    give(ports.has_cache, {1}, {item.fed > 0 ? 1 : 0});
    give(ports.logits_to_keep, {}, {1});
    if (const auto& port = ports.mask) inputs.push_back({port->name, ones_for(*port, std::ssize(item.tokens))});
    if (const auto& port = ports.encoder_states) inputs.push_back({port->name, item.encoded.value()});
    if (const auto& port = ports.encoder_mask)
      inputs.push_back({port->name, ones_for(*port, shape_of(item.encoded.value()).at(1))});
    for (const CachePort& cache : ports.caches) {
      const PortDeclaration& port = cache.input;
      inputs.push_back(
          {port.name, item.fed > 0 ? item.caches.at(port.name) : zeros(port.type, cache_shape(cache, 1, 0, folder_))});
    }
    return inputs;
  }

  LanguageFolder folder_;
  StepGraph later_;
  TokenKernels kernels_;
  std::optional<StepGraph> first_;
  std::optional<Engine> encoder_;
  std::vector<Item> items_;
  std::set<std::array<int64_t, 3>> built_;
};

}  // namespace

std::unique_ptr<Decoding> with_growing_cache(const Model& decoder, const LanguageFolder& folder,
                                             const Settings& settings) {
  return std::make_unique<GrowingCache>(decoder, folder, settings);
}

}  // namespace infer
