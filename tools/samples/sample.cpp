#include "tools/samples/sample.hpp"

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <utility>

#include "engine/files/file.hpp"
#include "engine/files/words.hpp"
#include "engine/images/codecs.hpp"
#include "graph/data/strings.hpp"
#include "graph/error.hpp"
#include "tools/files/npy.hpp"
#include "tools/files/npz.hpp"
#include "tools/inputs/arrays.hpp"
#include "tools/inputs/sound.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

/// Floats lie between 0 and 1 and bytes take any value. Wider integers are mostly indices, masks, lengths and counts,
/// and 1 is the value that suits all of those.
Tensor seeded(DataType type, const Shape& shape, unsigned seed) {
  if (type == DataType::String) return string_tensor(shape, std::vector<std::string>(element_count(shape)));
  std::mt19937 random(seed);
  return Tensor::generate(type, shape, [&](int64_t) -> Scalar {
    if (is_float(type)) return static_cast<double>(random() % 1024 + 1) / 1025;
    return static_cast<int64_t>(type == DataType::U8 || type == DataType::I8 ? random() : 1);
  });
}

/// Fills a model's inputs one by one. Each fixes the named dimensions of the constants and seeded inputs after it.
class Filler {
 public:
  Filler(const SampleFormat& format, const std::vector<Argument>& arguments)
      : format_(format), narrowed_(format.inputs), rate_(format.rate) {
    for (const auto& [name, file, constant] : arguments) {
      reserved_.insert(name);
      // To tell the model a rate is to ask for it.
      const bool is_rate = name == "sr" || name == "sample_rate" || name == "sampling_rate";
      if (is_rate && constant && !rate_) rate_ = to_integer(*constant);
    }
  }

  void read(const Argument& argument) {
    const std::filesystem::path& path = argument.file;
    const bool is_named = !argument.name.empty();
    if (!is_named && format_by_extension(path) == FileFormat::Npz) return read_archive(read_file(path), path);
    const PortDeclaration& input = is_named ? find_input(format_.inputs, argument.name) : next_input(path);
    const InputFile file(path, input);
    if (!is_named && file.format == FileFormat::Npz) return read_archive(file.bytes, path);
    if (file.format == FileFormat::Picture) {
      const FittedImage image = fit_image(decode_photo(file.bytes, file.name), input, format_.fit);
      if (!sample_.transform && format_.keeps_photo) sample_.photo = file;
      if (!sample_.transform) sample_.transform = image.transform;
      return fill(input, {image.pixels});
    }
    fill_with_arrays(input, file.name, [&](const PortDeclaration& port) {
      return file.format == FileFormat::Sound ? std::vector{fit_recording(file, port, rate_)}
                                              : decode_arrays(file, port, "input");
    });
  }

  void set_constant(const std::string& name, Scalar value) {
    const PortDeclaration& input = find_input(narrowed_, name);
    const DataType type = std::holds_alternative<double>(value) ? DataType::F64 : DataType::I64;
    const Tensor element = fit_array(Tensor::scalar(type, value), declaration_of(name, input.type, {}), name + ":=");
    const Shape shape = input.shape ? settled_shape(input) : Shape{};
    fill(input, {Tensor::generate(input.type, shape, [&](int64_t) { return element.at(0); })});
  }

  Sample finish() && {
    for (const PortDeclaration& input : narrowed_) {
      if (is_required(input) && !filled_.contains(input.name)) {
        if (format_.unfilled == Unfilled::Refuse) {
          throw UsageError("nothing fills input {0}; add {1}=FILE or {1}:=VALUE", describe(input), input.name);
        }
        fill(input, {seeded(input.type, settled_shape(input), sample_.inputs.size())});
      }
      for (const Tensor& tensor : filled_[input.name]) sample_.inputs.push_back({input.name, tensor});
    }
    return std::move(sample_);
  }

 private:
  const PortDeclaration& next_input(const std::filesystem::path& file) const {
    for (const bool has_default : {false, true}) {
      for (const PortDeclaration& input : format_.inputs) {
        const bool is_taken = filled_.contains(input.name) || reserved_.contains(input.name);
        if (input.has_default == has_default && !is_taken) return input;
      }
    }
    throw UsageError("no input is left for {}; the model takes {}", file.string(),
                     quoted_list(names_of(required_inputs(format_.inputs))));
  }

  /// Arrays that were saved without names fill the next inputs, as does a lone one. Other arguments override the rest.
  void read_archive(std::string_view bytes, const std::filesystem::path& file) {
    const std::vector<ArchiveMember> members = decode_npz(bytes, file.string());
    for (const ArchiveMember& member : members) {
      const auto named = std::ranges::find(format_.inputs, member.name, &PortDeclaration::name);
      const bool is_known = named != format_.inputs.end();
      const bool is_alone = members.size() == 1 && required_inputs(format_.inputs).size() == 1;
      if (!is_known && !is_alone && !member.name.starts_with("arr_")) {
        print_note(fmt::format("the array \"{}\" is none of the model's inputs, and is ignored", member.name));
      } else if (!reserved_.contains(member.name)) {
        const std::string source = fmt::format("\"{}\" in {}", member.name, file.string());
        fill_with_arrays(is_known ? *named : next_input(file), source,
                         [&](const PortDeclaration&) { return std::vector{decode_npy(member.npy, source)}; });
      }
    }
  }

  /// `read` gives the arrays for a declaration.
  void fill_with_arrays(const PortDeclaration& input, const std::string& source, const auto& read) {
    const auto fitted = [&](const PortDeclaration& port) {
      std::vector<Tensor> arrays = read(port);
      for (Tensor& array : arrays) array = fit_array(array, port, source);
      return arrays;
    };
    std::vector<Tensor> arrays;
    try {
      arrays = fitted(input);
    } catch (const UsageError&) {
      if (!format_.allows_single_rows || !input.shape || input.shape->size() < 2) throw;
      PortDeclaration row = input;
      row.shape->front().extent = 1;
      arrays = fitted(row);
    }
    fill(input, arrays);
  }

  static Shape settled_shape(const PortDeclaration& input) {
    Shape shape = smallest_shape(input);
    if (!open_axes(input).empty()) {
      print_note(fmt::format("taking {} for input {}; --batch, --dim and --shape change that", to_string(shape),
                             describe(input)));
    }
    return shape;
  }

  void fill(const PortDeclaration& input, const std::vector<Tensor>& tensors) {
    if (!filled_.emplace(input.name, tensors).second) throw UsageError("input \"{}\" is given twice", input.name);
    if (tensors.empty()) return;
    for (const size_t axis : open_axes(input)) {
      fix_dimension(narrowed_, (*input.shape)[axis].name, tensors.front().shape()[axis]);
    }
  }

  const SampleFormat& format_;
  Declarations narrowed_;
  std::optional<int64_t> rate_;
  std::set<std::string> reserved_;  ///< The inputs that an argument names.
  std::map<std::string, std::vector<Tensor>> filled_;
  Sample sample_;
};

}  // namespace

Sample load_sample(const std::vector<Argument>& arguments, const SampleFormat& format) {
  Filler filler(format, arguments);
  for (const Argument& argument : arguments) {
    if (!argument.constant) filler.read(argument);
  }
  for (const Argument& argument : arguments) {
    if (argument.constant) filler.set_constant(argument.name, *argument.constant);
  }
  return std::move(filler).finish();
}

}  // namespace infer
