#include <algorithm>
#include <span>

#include "engine/c_api/boundary.hpp"
#include "engine/c_api/handles.hpp"
#include "engine/generation/generator.hpp"

struct infer_generator {  // NOLINT(readability-identifier-naming)
  infer::Generator generator;
  std::string precision;
  infer_device device{generator.engine().device().info()};
};

namespace {

infer_status generating(infer_generator* generator, const auto& action) {
  return infer::guarded([&] {
    infer::refuse_fork();
    action(infer::required(generator, "generator")->generator);
  });
}

}  // namespace

infer_status infer_generator_open(const char* folder, const infer_options* options, infer_generator** generator) {
  return infer::creating(generator, [&] {
    const infer::Settings settings = infer::settings_in(options);
    return infer_generator{{infer::required(folder, "folder"), settings}, settings.precision};
  });
}

void infer_generator_free(infer_generator* generator) { infer::release(generator); }

const infer_device* infer_generator_device(const infer_generator* generator) { return &generator->device; }
const char* infer_generator_precision(const infer_generator* generator) { return generator->precision.c_str(); }

int64_t infer_generator_context_length(const infer_generator* generator) {
  return generator->generator.folder().context_length;
}

bool infer_generator_is_encoder_decoder(const infer_generator* generator) {
  return generator->generator.folder().encoder.has_value();
}

size_t infer_generator_stop_count(const infer_generator* generator) {
  return generator->generator.folder().stop_tokens.size();
}

int64_t infer_generator_stop_token(const infer_generator* generator, size_t index) {
  const int64_t* token = infer::item_at(generator->generator.folder().stop_tokens, index);
  return token != nullptr ? *token : infer::kNoToken;
}

int64_t infer_generator_weight_bytes(const infer_generator* generator) { return generator->generator.weight_bytes(); }

int64_t infer_generator_device_bytes(const infer_generator* generator) { return generator->generator.device_bytes(); }

infer_status infer_generator_set_sampling(infer_generator* generator, double temperature, int64_t top_k, double top_p,
                                          uint64_t seed) {
  return generating(generator, [&](infer::Generator& loop) { loop.set_sampling({temperature, top_k, top_p, seed}); });
}

infer_status infer_generator_set_stop(infer_generator* generator, const int64_t* tokens, size_t count) {
  return generating(generator, [&](infer::Generator& loop) {
    if (count > 0) infer::required(tokens, "tokens");
    loop.set_stop_tokens({tokens, tokens + count});
  });
}

infer_status infer_generator_start(infer_generator* generator, const int64_t* ids, const size_t* lengths, size_t batch,
                                   int64_t max_new_tokens) {
  return generating(generator, [&](infer::Generator& loop) {
    std::vector<infer::Tokens> prompts;
    for (size_t item = 0; item < batch; ++item) {
      const size_t length = infer::required(lengths, "lengths")[item];
      if (length > 0) infer::required(ids, "ids");
      prompts.emplace_back(ids, ids + length);
      ids += length;
    }
    loop.start(prompts, max_new_tokens < 0 ? std::nullopt : std::optional(max_new_tokens));
  });
}

infer_status infer_generator_next(infer_generator* generator, int64_t* tokens, bool* done) {
  return generating(generator, [&](infer::Generator& loop) {
    *infer::required(done, "done") = true;
    infer::required(tokens, "tokens");
    const std::optional<infer::Tokens> chosen = loop.next();
    if (chosen) std::ranges::copy(*chosen, tokens);
    *done = !chosen;
  });
}
