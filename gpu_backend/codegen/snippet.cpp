#include "gpu_backend/codegen/snippet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "embedded/prelude.hpp"
#include "embedded/scalar.hpp"
#include "gpu_backend/codegen/scalar.hpp"
#include "graph/analysis/open_extents.hpp"
#include "graph/sizes/symbols.hpp"

namespace infer {
namespace {

void add_operand(Snippet& snippet, const std::string& name) {
  snippet.definitions["PARAMETERS"] += ", uint " + name;
  snippet.definitions["KERNEL_PARAMETERS"] += ", uint " + name;
  snippet.definitions["ARGUMENTS"] += ", " + name;
}

}  // namespace

void Snippet::define(const std::string& name, int64_t value) { definitions[name] = std::to_string(value); }

void Snippet::define_size(const std::string& name, Extent value) {
  definitions[name] = value.is_open() ? formula_in_kernel(value, symbols, "INDEX") : std::to_string(value);
}

std::string Snippet::add_number(uint32_t bits) {
  std::string name = fmt::format("number{}", numbers.size());
  numbers.push_back(bits);
  add_operand(*this, name);
  return name;
}

std::string formula_in_kernel(Extent extent, const std::vector<int>& symbols, std::string_view type) {
  const auto name_of_symbol = [&](int symbol) {
    const auto place = std::ranges::find(symbols, symbol);
    if (place == symbols.end()) throw std::logic_error("a kernel needs a symbol that its region does not have");
    return type == "uint" ? fmt::format("size{}", place - symbols.begin())
                          : fmt::format("({})size{}", type, place - symbols.begin());
  };
  return Symbols::format(extent, {name_of_symbol, [](int64_t number) { return fmt::format("{}u", number); }});
}

int SnippetSet::add(const Snippet& snippet) {
  const auto [entry, is_new] = numbers_.emplace(snippet, size());
  if (!is_new) return entry->second;

  text_ += fmt::format("\n#define OWN(name) name##_{}\n", entry->second);
  for (const auto& [name, value] : snippet.definitions) text_ += fmt::format("#define {} {}\n", name, value);
  text_ += snippet.text + "#undef OWN\n";
  for (const auto& [name, value] : snippet.definitions) {
    text_ += fmt::format("#undef {}\n", name.substr(0, name.find('(')));
  }
  return entry->second;
}

std::string prelude(int capability) {
  return fmt::format("#define CAPABILITY {}\n{}{}", capability, kPreludeSource, kScalarSource);
}

std::vector<Pointer> pointers_of(const Graph& graph, const Region& region) {
  std::vector<Pointer> pointers{{fmt::format("__global {}*", memory_type(graph[region.root].storage.type)), "out"}};
  for (const ValueId input : region.inputs) {
    pointers.push_back({fmt::format("__global const {}*", memory_type(graph[input].storage.type)),
                        fmt::format("in{}", pointers.size() - 1)});
  }
  return pointers;
}

Snippet snippet_with_operands(const Graph& graph, const Region& region) {
  Snippet snippet{.symbols = symbols_of(graph, region)};
  auto& definitions = snippet.definitions;
  for (const auto& [type, name] : pointers_of(graph, region)) {
    definitions["PARAMETERS"] += fmt::format("{} restrict {}, ", type, name);
    definitions["ARGUMENTS"] += name + ", ";
    definitions["KERNEL_PARAMETERS"] += fmt::format("__global uchar* {0}_buffer, ulong {0}_offset, ", name);
    definitions["DECLARE_POINTERS"] += fmt::format("{0} const {1} = ({0})({1}_buffer + {1}_offset); ", type, name);
  }
  definitions["PARAMETERS"] += "__global uint* status";
  definitions["ARGUMENTS"] += "status";
  definitions["KERNEL_PARAMETERS"] += "__global uint* status";
  for (size_t place = 0; place < snippet.symbols.size(); ++place) add_operand(snippet, fmt::format("size{}", place));
  return snippet;
}

}  // namespace infer
