// A cache with room to spare, which the decoder reads where it lies. Every step then has the same shapes.
//
// The decoder is told that its past is the whole buffer, and a mask hides the rows that are not in use. It gives back
// only the new rows, which one launch copies to their places. Each item of a batch has a length of its own, and to go
// back to an earlier point of a conversation only lowers that number.

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "engine/generation/decoder_ports.hpp"
#include "engine/generation/decoding.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"

namespace infer {
namespace {

constexpr int kRowAxis = 2;
constexpr int64_t kShortestChunk = 32;

/// GroupQueryAttention counts the mask, and writes the new rows after the last in use. Other graphs join them to the
/// end of the past.
bool writes_into_past(const Model& decoder) {
  return decoder.operator_counts().contains("com.microsoft.GroupQueryAttention");
}

/// Each capacity costs a build, and each spare row some time in every step.
int64_t capacity_for(int64_t rows) {
  const auto power = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(rows, 256))));
  return power <= 2048 ? power : round_up(rows, power / 8);
}

/// Fits a decoder's graph to the buffer. Its mask's input takes the items' lengths instead, as a column.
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

class FixedCache : public Decoding {
 public:
  FixedCache(const Model& decoder, LanguageFolder folder, const Settings& settings)
      : folder_(std::move(folder)),
        ports_(decoder),
        engine_(open_engine(decoder, settings,
                            [&](EngineOptions& options) {
                              options.amend = Fitting{ports_, writes_into_past(decoder), folder_};
                              options.fixes_sizes = true;
                            })),
        kernels_(engine_.device()),
        staying_{DecoderPorts::kLogits} {
    for (const CachePort& cache : ports_.caches) staying_.push_back(cache.output);
  }

  Tokens start(const std::vector<Tokens>& prompts, int64_t steps) override {
    if (prompts.size() != cached_.size()) buffers_.clear();
    if (buffers_.empty()) cached_.assign(prompts.size(), {});
    Tokens last;
    int64_t longest = 0;
    for (size_t item = 0; const Tokens& prompt : prompts) {
      Tokens& cached = cached_[item++];
      cached.erase(std::mismatch(cached.begin(), cached.end(), prompt.begin(), prompt.end() - 1).first, cached.end());
      longest = std::max(longest, std::ssize(prompt));
      last.push_back(prompt.back());
    }
    if (folder_.context_for(longest) != folder_.context_for(capacity_)) cached_.assign(prompts.size(), {});
    resize(longest + steps, folder_.context_for(longest));
    read(prompts);
    return last;
  }

  Tokens step(const Tokens& tokens, const Choose& choose) override {
    std::vector<Tokens> fresh(tokens.size());
    for (size_t item = 0; item < tokens.size(); ++item) {
      if (tokens[item] == kNoToken) continue;
      fresh[item] = {tokens[item]};
      if (std::ssize(cached_[item]) == capacity_) resize(2 * capacity_, folder_.context_for(capacity_));
    }
    Tokens chosen;
    feed(fresh, 1, [&](const AnyTensors& outputs, std::span<const RowCopy> copies) {
      chosen = choose(std::get<DeviceTensor>(outputs.back().tensor), 0, copies);
    });
    return chosen;
  }

  void forget() override { buffers_.clear(); }
  const Engine& engine() const override { return engine_; }

 private:
  /// Feeds what the cache lacks of the prompts, but for their last tokens. Each width costs a build, so there are few.
  void read(const std::vector<Tokens>& prompts) {
    const auto missing = [&](size_t item) { return std::ssize(prompts[item]) - 1 - std::ssize(cached_[item]); };
    const auto most_missing = [&] {
      int64_t most = 0;
      for (size_t item = 0; item < prompts.size(); ++item) most = std::max(most, missing(item));
      return most;
    };
    int64_t width = most_missing() > 1024 ? 512 : most_missing() > 2 * kShortestChunk ? 128 : kShortestChunk;
    if (ports_.has_cache) {
      // A merged decoder takes several tokens only without a past.
      const bool starts_again = most_missing() > kShortestChunk / 4;
      if (starts_again) cached_.assign(prompts.size(), {});
      width =
          !starts_again ? 1 : std::min<int64_t>(std::bit_ceil<uint64_t>(std::max(most_missing(), width)), capacity_);
    }
    while (most_missing() > 0) {
      for (size_t item = 0; item < prompts.size(); ++item) {
        while (missing(item) > 0 && std::ssize(cached_[item]) + width > capacity_)
          width = width > kShortestChunk ? kShortestChunk : 1;
      }
      std::vector<Tokens> fresh;
      for (size_t item = 0; item < prompts.size(); ++item) {
        const auto start = prompts[item].begin() + std::ssize(cached_[item]);
        fresh.emplace_back(start, start + std::min(missing(item), width));
      }
      feed(fresh, width, [&](const AnyTensors&, std::span<const RowCopy> copies) { kernels_.copy(copies); });
    }
  }

  /// Runs the decoder on each item's tokens, padded to `width`, and has `conclude` copy their rows to the cache.
  void feed(const std::vector<Tokens>& fresh, int64_t width,
            const std::function<void(const AnyTensors& outputs, std::span<const RowCopy>)>& conclude) {
    const int64_t batch = std::ssize(fresh);
    Tokens ids(batch * width);
    Tokens positions(batch * width);
    Tokens lengths(batch);
    for (int64_t item = 0; item < batch; ++item) {
      lengths[item] = fresh[item].empty() ? 0 : std::ssize(cached_[item]);
      std::ranges::copy(fresh[item], &ids[item * width]);
      std::iota(positions.begin() + item * width, positions.begin() + (item + 1) * width, lengths[item]);
    }
    AnyTensors inputs{{ports_.ids.name, integers_for(ports_.ids, {batch, width}, ids)},
                      {ports_.mask.value().name, Tensor::of_integers({batch, 1}, lengths)}};
    if (const auto& port = ports_.positions)
      inputs.push_back({port->name, integers_for(*port, {batch, width}, positions)});
    if (const auto& port = ports_.has_cache) inputs.push_back({port->name, integers_for(*port, {1}, {1})});
    if (const auto& port = ports_.logits_to_keep) inputs.push_back({port->name, integers_for(*port, {}, {1})});
    for (size_t which = 0; const CachePort& cache : ports_.caches)
      inputs.push_back({cache.input.name, buffers_[which++]});
    const AnyTensors outputs = engine_.run(inputs, staying_);

    std::vector<RowCopy> copies;
    for (size_t which = 0; which < buffers_.size(); ++which) {
      const auto& rows = std::get<DeviceTensor>(outputs[which].tensor);
      const Shape& room = buffers_[which].shape;
      if (rows.shape != Shape{batch, room[1], width, room[3]}) {
        throw ModelError("the output \"{}\" does not continue its input of {}", outputs[which].name, to_string(room));
      }
      for (int64_t item = 0; item < batch; ++item) {
        copies.push_back({&rows, &buffers_[which], item, std::ssize(fresh[item]), lengths[item]});
      }
    }
    conclude(outputs, copies);
    for (size_t item = 0; Tokens & cached : cached_) std::ranges::copy(fresh[item++], std::back_inserter(cached));
  }

  /// Makes room for that many rows, as far as the context goes, and keeps those in use.
  void resize(int64_t rows, int64_t context) {
    const int64_t capacity = std::min(capacity_for(rows), context);
    if (capacity == capacity_ && !buffers_.empty()) return;
    const DataType declared = ports_.caches[0].input.type;
    const bool is_narrowed = declared == DataType::F32 && engine_.options().passes.precision >= Precision::F16;
    std::vector<std::pair<DataType, Shape>> kinds;
    for (const CachePort& cache : ports_.caches) {
      kinds.emplace_back(is_narrowed ? DataType::F16 : declared,
                         cache_shape(cache, std::ssize(cached_), capacity, folder_));
    }
    std::vector<DeviceTensor> resized = resident_zeros(engine_.device(), kinds);
    std::vector<RowCopy> copies;
    for (size_t which = 0; which < buffers_.size(); ++which) {
      for (int64_t item = 0; const Tokens& cached : cached_) {
        copies.push_back({&buffers_[which], &resized[which], item++, std::ssize(cached), 0});
      }
    }
    kernels_.copy(copies);
    buffers_ = std::move(resized);
    capacity_ = capacity;
  }

  LanguageFolder folder_;
  DecoderPorts ports_;
  Engine engine_;
  TokenKernels kernels_;
  std::vector<std::string> staying_;
  std::vector<DeviceTensor> buffers_;  ///< One for each of the ports' caches.
  int64_t capacity_ = 0;
  std::vector<Tokens> cached_;  ///< For each item, the tokens whose rows the buffers hold.
};

}  // namespace

bool suits_fixed_cache(const Model& decoder, const LanguageFolder& folder) {
  const DecoderPorts ports(decoder);
  if (folder.encoder || folder.first_decoder || !ports.mask || ports.cache_positions || ports.caches.empty())
    return false;
  const auto is_rows = [&](const CachePort& cache) {
    const DataType type = cache.input.type;
    return open_axes(cache.input).size() >= 2 && cache.input.shape->size() == 4 && !(*cache.input.shape)[0].extent &&
           !(*cache.input.shape)[kRowAxis].extent && size_of(type) >= 2 && type == ports.caches[0].input.type;
  };
  // The mask for a merged decoder's prompt is not as wide as the buffer.
  if (ports.has_cache && folder.short_context) return false;
  // Otherwise the graph would take a token's position, or its distance from others, from the size of the past.
  const bool ignores_spare_rows = writes_into_past(decoder) || (ports.positions && !folder.window);
  return ignores_spare_rows && std::ranges::all_of(ports.caches, is_rows);
}

std::unique_ptr<Decoding> with_fixed_cache(const Model& decoder, const LanguageFolder& folder,
                                           const Settings& settings) {
  return std::make_unique<FixedCache>(decoder, folder, settings);
}

}  // namespace infer
