// A cache with room to spare, which the decoder reads where it lies. Every step then has the same shapes.
//
// The decoder is told that its past is the whole buffer, and a mask hides the rows that are not in use. It gives back
// only the new rows, which one launch copies to their places. Each item of a batch has a length of its own, and to go
// back to an earlier point of a conversation only lowers that number.

#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>
#include <numeric>
#include <utility>

#include "engine/generation/decoder_ports.hpp"
#include "engine/generation/decoding.hpp"
#include "engine/generation/fitting.hpp"
#include "engine/stopwatch.hpp"

namespace infer {
namespace {

constexpr int64_t kShortestChunk = 32;

/// Each capacity costs a build, and each spare row some time in every step.
int64_t capacity_for(int64_t rows) {
  const auto power = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(rows, 256))));
  return power <= 2048 ? power : round_up(rows, power / 8);
}

bool is_word(const PortDeclaration& port) { return port.type == DataType::I32 || port.type == DataType::I64; }

class FixedCache : public Decoding {
 public:
  FixedCache(const Model& decoder, LanguageFolder folder, const Settings& settings)
      : folder_(std::move(folder)),
        ports_(decoder),
        engine_(open_engine(decoder, settings,
                            [&](EngineOptions& options) {
                              options.amend = fitting_for(decoder, folder_);
                              options.fixes_sizes = true;
                              options.kernels.sharing = WeightSharing::ManyRows;
                            })),
        kernels_(engine_.device()),
        staying_{DecoderPorts::kLogits},
        appended_(writes_into_past(decoder) ? 0 : 1) {
    for (const CachePort& cache : ports_.caches) staying_.push_back(cache.output);
  }

  Tokens start(const std::vector<Tokens>& prompts, int64_t steps) override {
    ahead_.clear();
    step_plan_.reset();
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

  Tokens step(const Tokens& tokens, const Draw& draw) override {
    std::vector<Tokens> fresh(tokens.size());
    for (size_t item = 0; item < tokens.size(); ++item) {
      if (tokens[item] == kNoToken) continue;
      fresh[item] = {tokens[item]};
      if (std::ssize(cached_[item]) == capacity_) resize(2 * capacity_, folder_.context_for(capacity_));
    }
    // The device would go on with an item that has ended, which changes the others if a model quantizes them together.
    const bool has_ended = std::ranges::count(tokens, kNoToken) != 0;
    if (step_plan_ && (ahead_.empty() || has_ended || draw.sampling != sampling_ahead_))
      run_ahead(*step_plan_, fresh, {draw.sampling, draw.step, has_ended ? 1 : draw.steps_left});
    Tokens chosen;
    if (ahead_.empty()) {
      step_plan_.reset();
      const std::vector<DeviceTensor> outputs = run(fresh, 1);
      chosen = kernels_.choose(outputs.back(), draw.sampling, draw.step, 0, copies_of(outputs, fresh, 1));
      if (is_word(ports_.ids) && (!ports_.positions || is_word(*ports_.positions))) step_plan_ = engine_.sole_plan();
    } else {
      chosen = std::move(ahead_.front());
      ahead_.pop_front();
    }
    note_cached(fresh);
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
      kernels_.copy(copies_of(run(fresh, width), fresh, width));
      note_cached(fresh);
    }
  }

  /// Lets the device take the next few steps by itself, since a wait for it costs a tenth of a small model's step. Rows
  /// past a stop token, like any others past an item's length, are hidden.
  void run_ahead(const StagePlan& plan, const std::vector<Tokens>& fresh, const Draw& draw) {
    constexpr double kLongestWaitMs = 15;  // Less than a frame of a display.
    int64_t count = std::min(steps_in_wait_, draw.steps_left);
    for (size_t item = 0; item < fresh.size(); ++item) count = std::min(count, capacity_ - length_of(item, fresh));

    DecoderStep decoder{.executable = plan.executable, .copies_of = [&](std::span<const DeviceTensor> outputs) {
                          return copies_of(outputs, fresh, 1);
                        }};
    const AnyTensors inputs = inputs_for(fresh, 1);
    for (const size_t slot : plan.slots) {
      const auto& [name, tensor] = inputs[slot];
      if (name == ports_.ids.name) decoder.tokens = decoder.inputs.size();
      if (name == ports_.mask.value().name) decoder.lengths = decoder.inputs.size();
      if (ports_.positions && name == ports_.positions->name) decoder.positions = decoder.inputs.size();
      decoder.inputs.push_back(tensor);
    }
    const Stopwatch stopwatch;
    const std::vector<Tokens> steps = kernels_.run_ahead(decoder, draw.sampling, draw.step, count);
    steps_in_wait_ = std::max<int64_t>(std::llround(kLongestWaitMs * static_cast<double>(count) / stopwatch.ms()), 1);
    ahead_.assign(steps.begin(), steps.end());
    sampling_ahead_ = draw.sampling;
  }

  /// An item that gets no tokens has none.
  int64_t length_of(size_t item, const std::vector<Tokens>& fresh) const {
    return fresh[item].empty() ? 0 : std::ssize(cached_[item]);
  }

  /// Each item's tokens are padded to `width`.
  AnyTensors inputs_for(const std::vector<Tokens>& fresh, int64_t width) const {
    const int64_t batch = std::ssize(fresh);
    Tokens ids(batch * width);
    Tokens positions(batch * width);
    Tokens lengths(batch);
    for (int64_t item = 0; item < batch; ++item) {
      lengths[item] = length_of(item, fresh);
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
    return inputs;
  }

  std::vector<DeviceTensor> run(const std::vector<Tokens>& fresh, int64_t width) const {
    std::vector<DeviceTensor> outputs;
    for (const auto& [name, tensor] : engine_.run(inputs_for(fresh, width), staying_))
      outputs.push_back(std::get<DeviceTensor>(tensor));
    return outputs;
  }

  /// Those that take the new rows to the cache.
  std::vector<RowCopy> copies_of(std::span<const DeviceTensor> outputs, const std::vector<Tokens>& fresh,
                                 int64_t width) const {
    std::vector<RowCopy> copies;
    for (size_t which = 0; which < buffers_.size(); ++which) {
      const Shape& room = buffers_[which].shape;
      if (outputs[which].shape != Shape{room[0], room[1], width, room[3]}) {
        throw ModelError("the output \"{}\" does not continue its input of {}", ports_.caches[which].output,
                         to_string(room));
      }
      for (int64_t item = 0; item < room[0]; ++item) {
        copies.push_back({&outputs[which], &buffers_[which], item, std::ssize(fresh[item]), length_of(item, fresh)});
      }
    }
    return copies;
  }

  void note_cached(const std::vector<Tokens>& fresh) {
    for (size_t item = 0; Tokens & cached : cached_) std::ranges::copy(fresh[item++], std::back_inserter(cached));
  }

  /// Makes room for that many rows, as far as the context goes, and keeps those in use.
  void resize(int64_t rows, int64_t context) {
    const int64_t capacity = std::min(capacity_for(rows + appended_) - appended_, context);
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
    step_plan_.reset();
  }

  LanguageFolder folder_;
  DecoderPorts ports_;
  Engine engine_;
  TokenKernels kernels_;
  std::vector<std::string> staying_;
  /// The rows that a step's attention sees beyond the buffer. With them, its keys make whole rounds of its work-groups.
  int64_t appended_;
  std::vector<DeviceTensor> buffers_;  ///< One for each of the ports' caches.
  int64_t capacity_ = 0;
  std::vector<Tokens> cached_;  ///< For each item, the tokens whose rows the buffers hold.

  std::optional<StagePlan> step_plan_;  ///< The last step's, if the device can repeat it.
  std::deque<Tokens> ahead_;            ///< What the next steps give, with this sampling.
  Sampling sampling_ahead_;
  int64_t steps_in_wait_ = 1;
};

}  // namespace

bool suits_fixed_cache(const Model& decoder, const LanguageFolder& folder) {
  const DecoderPorts ports(decoder);
  if (folder.encoder || folder.first_decoder || !ports.mask || ports.cache_positions || ports.caches.empty())
    return false;
  if (ports.has_image_positions()) return false;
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
