#include "importer/signature.hpp"

#include <algorithm>
#include <ranges>

#include "graph/error.hpp"
#include "importer/format/element_types.hpp"

namespace infer {
namespace {

std::vector<std::string_view> pieces_of(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (const auto piece : std::views::split(text, separator)) pieces.emplace_back(piece.begin(), piece.end());
  return pieces;
}

/// Whether a specification that we know lists all of the node's attributes, so that any other is a mere note. ONNX
/// Runtime's operators, in contrast, gain attributes without a new version.
bool is_fully_specified(const NodeDefinition& node) {
  const std::string_view domain = node.domain();
  return (domain == "ai.onnx" || domain == "ai.onnx.ml") && node.opset <= newest_known_opset(domain);
}

std::optional<std::string> objection_to_type(std::string_view name, const Attribute& value) {
  const auto* number = std::get_if<int64_t>(&value);
  if (number == nullptr) return fmt::format("{} must be the number of an element type", name);
  try {
    if (*number != 0) element_type(*number);
    return std::nullopt;
  } catch (const ModelError& error) {
    return fmt::format("in {}, {}", name, error.what());
  }
}

std::optional<std::string> objection_to_choice(std::string_view name, const Attribute& value,
                                               const std::vector<std::string_view>& choices) {
  if (const auto* number = std::get_if<int64_t>(&value)) {
    if (std::ranges::count(choices, std::to_string(*number)) == 0) return fmt::format("{} cannot be {}", name, *number);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    if (!text->empty() && std::ranges::count(choices, *text) == 0)
      return fmt::format("{} cannot be \"{}\"", name, *text);
  } else {
    return fmt::format("the attribute {} has the wrong type", name);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string_view> Signature::constraint(std::string_view attribute) const {
  for (const std::string_view list : {attributes, more_attributes}) {
    for (const std::string_view entry : pieces_of(list, ' ')) {
      if (entry.substr(0, entry.find_first_of("=:")) == attribute) return entry.substr(attribute.size());
    }
  }
  return std::nullopt;
}

std::vector<std::string_view> Signature::choices(std::string_view attribute) const {
  const std::string_view rule = constraint(attribute).value_or("");
  return pieces_of(rule.starts_with('=') ? rule.substr(1) : "", '|');
}

int64_t newest_known_opset(std::string_view domain) {
  if (domain == "ai.onnx") return 27;
  return domain == "ai.onnx.ml" ? 5 : 1;
}

Review review(const NodeDefinition& node, const Attributes& attributes, const Signature& signature) {
  Review result;
  // Some operators changed their meaning between opsets.
  if (node.opset < 1 && node.domain() == "ai.onnx")
    result.objections.emplace_back("the model does not say which opset it uses");
  for (size_t which = signature.inputs; which < node.inputs.size(); ++which) {
    if (!node.inputs[which].empty()) result.objections.push_back(fmt::format("input {} is not supported", which));
  }
  for (const auto& [name, value] : attributes) {
    // Opset 1's hint about memory.
    if (name == "consumed_inputs") continue;
    const std::optional<std::string_view> rule = signature.constraint(name);
    if (!rule && (is_fully_specified(node) || name.starts_with('_'))) {
      result.ignored.push_back(name);
    } else if (!rule) {
      result.objections.push_back(fmt::format("the attribute {} is not supported", name));
    } else if (!rule->empty() && !std::holds_alternative<AttributeReference>(value)) {
      const auto objection =
          rule == ":type" ? objection_to_type(name, value) : objection_to_choice(name, value, signature.choices(name));
      if (objection) result.objections.push_back(*objection);
    }
  }
  return result;
}

}  // namespace infer
