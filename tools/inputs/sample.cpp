#include "tools/inputs/sample.hpp"

#include <algorithm>
#include <map>
#include <random>
#include <utility>

#include "graph/error.hpp"
#include "tools/files/words.hpp"
#include "tools/inputs/arrays.hpp"
#include "tools/reports/terminal.hpp"

namespace infer {
namespace {

/// Floats lie between 0 and 1 and bytes take any value. Wider integers are mostly indices, masks, lengths and counts,
/// and 1 is the value that suits all of those.
Tensor seeded(DataType type, const Shape& shape, unsigned seed) {
  std::mt19937 random(seed);
  return Tensor::generate(type, shape, [&](int64_t) -> Scalar {
    if (is_float(type)) return static_cast<double>(random() % 1024 + 1) / 1025;
    return static_cast<int64_t>(type == DataType::U8 || type == DataType::I8 ? random() : 1);
  });
}

/// Fills a model's inputs one by one. Each fixes the named dimensions of those that follow.
class Filler {
 public:
  explicit Filler(Declarations inputs) : declared_(inputs), narrowed_(std::move(inputs)) {}

  void read(const Argument& argument) {
    const PortDeclaration& input = argument.name.empty() ? next_input(argument) : find_input(declared_, argument.name);
    fill(input, fit_array(read_array(argument.file, input, "input"), input, argument.file.string()));
  }

  void set_constant(const std::string& name, Scalar value) {
    const PortDeclaration& input = find_input(narrowed_, name);
    const DataType type = std::holds_alternative<double>(value) ? DataType::F64 : DataType::I64;
    const Tensor element = fit_array(Tensor::scalar(type, value), declaration_of(name, input.type, {}), name + ":=");
    fill(input, Tensor::generate(input.type, settled_shape(input), [&](int64_t) { return element.at(0); }));
  }

  void reserve(const std::string& name) { reserved_.push_back(name); }

  Sample finish(Unfilled unfilled) && {
    Sample sample;
    for (const PortDeclaration& input : narrowed_) {
      if (!filled_.contains(input.name)) {
        if (input.has_default) continue;
        if (unfilled == Unfilled::Refuse) {
          throw UsageError("nothing fills input {}; add {}=FILE or {}:=VALUE", describe(input), input.name, input.name);
        }
        fill(input, seeded(input.type, settled_shape(input), sample.inputs.size()));
      }
      sample.inputs.push_back({input.name, filled_.at(input.name)});
    }
    return sample;
  }

 private:
  const PortDeclaration& next_input(const Argument& argument) const {
    for (const bool is_optional : {false, true}) {
      for (const PortDeclaration& input : declared_) {
        if (input.has_default != is_optional || filled_.contains(input.name)) continue;
        if (std::ranges::count(reserved_, input.name) == 0) return input;
      }
    }
    throw UsageError("no input is left for {}; the model takes {}", argument.file.string(),
                     quoted_list(names_of(declared_)));
  }

  static Shape settled_shape(const PortDeclaration& input) {
    Shape shape = smallest_shape(input);
    if (!open_axes(input).empty()) {
      print_note(fmt::format("taking {} for input {}; --batch, --dim and --shape change that", to_string(shape),
                             describe(input)));
    }
    return shape;
  }

  void fill(const PortDeclaration& input, const Tensor& tensor) {
    if (!filled_.emplace(input.name, tensor).second) throw UsageError("input \"{}\" is given twice", input.name);
    for (const size_t axis : open_axes(input)) {
      fix_dimension(narrowed_, (*input.shape)[axis].name, tensor.shape()[axis]);
    }
  }

  Declarations declared_;
  Declarations narrowed_;
  std::vector<std::string> reserved_;  ///< The inputs that an argument names.
  std::map<std::string, Tensor> filled_;
};

}  // namespace

Sample load_sample(const std::vector<Argument>& arguments, Declarations inputs, Unfilled unfilled) {
  Filler filler(std::move(inputs));
  for (const Argument& argument : arguments) filler.reserve(argument.name);
  for (const Argument& argument : arguments) {
    if (!argument.constant) filler.read(argument);
  }
  for (const Argument& argument : arguments) {
    if (argument.constant) filler.set_constant(argument.name, *argument.constant);
  }
  return std::move(filler).finish(unfilled);
}

}  // namespace infer
