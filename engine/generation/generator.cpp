#include "engine/generation/generator.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "engine/generation/decoder_ports.hpp"

namespace infer {
namespace {

/// The width of the mask past which the decoder takes other branches.
std::optional<int64_t> short_context_of(const Model& decoder, int64_t context_length) {
  const std::optional<PortDeclaration> mask = DecoderPorts(decoder).mask;
  if (!mask || context_length < 2) return std::nullopt;
  const std::vector<bool> longest = decoder.branches_for(*mask, {1, context_length});
  const auto is_short = [&](int64_t width) { return decoder.branches_for(*mask, {1, width}) != longest; };
  if (!is_short(1)) return std::nullopt;
  return *std::ranges::partition_point(std::views::iota(int64_t{1}, context_length + 1), is_short) - 1;
}

/// Also completes the folder with what only its graph tells.
std::unique_ptr<Decoding> decoding_for(LanguageFolder& folder, const Settings& settings) {
  if (!settings.outputs.empty()) throw UsageError("a generator gives tokens, so it takes no `outputs`");
  const Model decoder(folder.decoder);
  // The second table is for longer texts, from their first token on. It is the exporter's runtime that switches to it.
  if (const std::optional<int64_t> length = decoder.length_of_first_rotary_table())
    folder.context_length = std::min(folder.context_length, *length);
  if (!folder.encoder) folder.short_context = short_context_of(decoder, folder.context_length);
  return suits_fixed_cache(decoder, folder) ? with_fixed_cache(decoder, folder, settings)
                                            : with_growing_cache(decoder, folder, settings);
}

int64_t total_over_plans(const Engine& engine, int64_t (Executable::*bytes)() const) {
  int64_t total = 0;
  for (const auto& plan : engine.plans()) total += (plan->executable.*bytes)();
  return total;
}

}  // namespace

Generator::Generator(const std::filesystem::path& folder, const Settings& settings)
    : folder_(read_language_folder(folder)),
      decoding_(decoding_for(folder_, settings)),
      stop_tokens_(folder_.stop_tokens) {}

int64_t Generator::weight_bytes() const { return total_over_plans(engine(), &Executable::constant_bytes); }
int64_t Generator::device_bytes() const { return total_over_plans(engine(), &Executable::device_bytes); }

void Generator::set_sampling(const Sampling& sampling) {
  const auto& [temperature, top_k, top_p, seed] = sampling;
  if (!std::isfinite(temperature) || temperature < 0)
    throw UsageError("the temperature must be 0 or more, not {}", temperature);
  if (top_k < 0) throw UsageError("top-k must be 0 or more, not {}", top_k);
  if (!(top_p >= 0 && top_p <= 1)) throw UsageError("top-p must be from 0 to 1, not {}", top_p);
  sampling_ = sampling;
}

void Generator::check(const Tokens& prompt) const {
  if (prompt.empty()) throw UsageError("a prompt needs at least one token");
  if (std::ssize(prompt) > folder_.context_length) {
    throw UsageError("the prompt has {} tokens, but the model's context holds {}", prompt.size(),
                     folder_.context_length);
  }
  const auto [least, greatest] = std::ranges::minmax(prompt);
  if (least < 0) throw UsageError("the prompt has the token {}, but no token is negative", least);
  if (folder_.vocabulary && greatest >= *folder_.vocabulary) {
    throw UsageError("the prompt has the token {}, but the model has only {} tokens", greatest, *folder_.vocabulary);
  }
}

void Generator::start(const std::vector<Tokens>& prompts, std::optional<int64_t> most_tokens) {
  // To outgrow the cache costs a build, but room that is never used slows every step.
  constexpr int64_t kUsualAnswer = 512;
  constexpr int64_t kMostReserved = 4096;
  pending_.clear();
  if (prompts.empty()) throw UsageError("there is no prompt");
  steps_.clear();
  for (const Tokens& prompt : prompts) {
    check(prompt);
    const int64_t room = folder_.context_length - (folder_.encoder ? 0 : std::ssize(prompt) - 1);
    steps_.push_back(std::min(room, most_tokens.value_or(room)));
  }
  step_ = 0;
  if (most_tokens == 0) return;
  texts_ = prompts;
  expected_steps_ = std::min(most_tokens.value_or(kUsualAnswer), kMostReserved);
  pending_ = decoding_->start(texts_, expected_steps_);
}

bool Generator::outgrows_short_context(const Tokens& fed) const {
  for (size_t item = 0; item < fed.size(); ++item) {
    if (step_ > 0 && fed[item] != kNoToken && std::ssize(texts_[item]) - 1 == folder_.short_context) return true;
  }
  return false;
}

std::optional<Tokens> Generator::next() {
  const Tokens fed = std::exchange(pending_, {});
  if (std::ranges::count(fed, kNoToken) == std::ssize(fed)) return std::nullopt;
  if (outgrows_short_context(fed)) decoding_->start(texts_, std::max<int64_t>(expected_steps_ - step_, 1));
  Tokens chosen = decoding_->step(fed, {sampling_, step_, std::ranges::max(steps_) - step_});
  ++step_;
  Tokens following;
  for (size_t item = 0; item < fed.size(); ++item) {
    if (fed[item] == kNoToken) {
      chosen.at(item) = kNoToken;
    } else if (chosen.at(item) < 0) {
      // No mask hides a row that is not finite.
      decoding_->forget();
      throw ModelError("the model's logits are not finite, so no token can be chosen");
    }
    const bool ends = step_ >= steps_[item] || std::ranges::count(stop_tokens_, chosen[item]) != 0;
    following.push_back(ends ? kNoToken : chosen[item]);
    if (!ends) texts_[item].push_back(chosen[item]);
  }
  pending_ = std::move(following);
  return chosen;
}

}  // namespace infer
