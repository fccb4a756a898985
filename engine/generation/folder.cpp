#include "engine/generation/folder.hpp"

#include <nlohmann/json.hpp>
#include <string>

#include "engine/files/file.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kUnstatedContext = 1 << 17;

/// The folder's settings in one object. The more particular files have the last word.
class LanguageConfiguration {
 public:
  explicit LanguageConfiguration(const fs::path& folder) {
    const nlohmann::json general = read(folder / "config.json");
    take(general);
    take(general.value("text_config", nlohmann::json()));
    const nlohmann::json built = read(folder / "genai_config.json").value("model", nlohmann::json::object());
    take(built);
    take(built.value("decoder", nlohmann::json()));
    take(read(folder / "generation_config.json"));
  }

  /// The first of these that holds a whole number.
  std::optional<int64_t> number(std::initializer_list<const char*> keys) const {
    for (const char* key : keys) {
      if (values_.contains(key) && values_[key].is_number_integer()) return values_[key].get<int64_t>();
    }
    return std::nullopt;
  }

  Tokens tokens(const char* key) const {
    if (const std::optional<int64_t> one = number({key})) return {*one};
    return values_.value(key, Tokens());
  }

  bool is_off(const char* key) const { return !values_.value(key, true); }
  std::string text(const char* pointer) const { return values_.value(nlohmann::json::json_pointer(pointer), ""); }

 private:
  static nlohmann::json read(const fs::path& file) {
    if (!is_present(file)) return nlohmann::json::object();
    nlohmann::json document = nlohmann::json::parse(read_file(file), nullptr, /*allow_exceptions=*/false);
    if (!document.is_object()) throw UsageError("{} is damaged: it must hold one JSON object", file.string());
    return document;
  }

  void take(const nlohmann::json& object) {
    if (!object.is_object()) return;
    for (const auto& [key, value] : object.items()) {
      if (!value.is_null()) values_[key] = value;
    }
  }

  nlohmann::json values_ = nlohmann::json::object();
};

bool has_configuration(const fs::path& folder) {
  return is_present(folder / "config.json") || is_present(folder / "genai_config.json");
}

std::optional<fs::path> find_graph(const fs::path& folder, std::initializer_list<std::string> names) {
  for (const fs::path& place : {folder, folder / "onnx"}) {
    for (const std::string& name : names) {
      if (!name.empty() && is_present(place / name)) return place / name;
    }
  }
  return std::nullopt;
}

LanguageFolder describe_folder(const fs::path& folder, std::optional<fs::path> decoder) {
  const LanguageConfiguration configuration(folder);
  if (!decoder) {
    decoder = find_graph(folder, {configuration.text("/decoder/filename"), "decoder_model_merged.onnx", "model.onnx",
                                  "decoder_with_past_model.onnx", "decoder_model.onnx"});
  }
  if (!decoder) {
    throw UsageError("{} has no model.onnx or decoder_model.onnx. Export the model to ONNX, or name its decoder's file",
                     folder.string());
  }
  LanguageFolder found{
      .decoder = *decoder,
      .encoder = find_graph(folder, {configuration.text("/encoder/filename"), "encoder_model.onnx"}),
      .context_length =
          configuration.number({"context_length", "max_position_embeddings", "n_positions", "max_seq_len"})
              .value_or(kUnstatedContext),
      .window = configuration.number({"sliding_window", "window_size", "attention_chunk_size"}),
      .vocabulary = configuration.number({"vocab_size"}),
      .head_size = configuration.number({"head_size", "head_dim"}),
      .start_token = configuration.number({"decoder_start_token_id", "bos_token_id"}),
      .stop_tokens = configuration.tokens("eos_token_id")};
  if (configuration.is_off("use_sliding_window") || found.window >= found.context_length) found.window.reset();
  if (decoder->filename() == "decoder_with_past_model.onnx")
    found.first_decoder = find_graph(folder, {"decoder_model.onnx"});
  return found;
}

}  // namespace

LanguageFolder read_language_folder(const fs::path& path) {
  if (!is_present(path)) throw UsageError("there is no folder {}", path.string());
  fs::path folder = is_folder(path) ? path : fs::absolute(path).parent_path();
  if (!has_configuration(folder) && folder.filename() == "onnx") folder = fs::absolute(folder).parent_path();
  if (!has_configuration(folder)) {
    throw UsageError("{} has no config.json or genai_config.json, so it is not a language model's folder",
                     folder.string());
  }
  try {
    return describe_folder(folder, is_folder(path) ? std::nullopt : std::optional(path));
  } catch (const nlohmann::json::exception& error) {
    throw UsageError("the configuration in {} has a value of the wrong type: {}", folder.string(), error.what());
  }
}

}  // namespace infer
