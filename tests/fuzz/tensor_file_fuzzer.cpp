// Any bytes as an input's file. The first three choose the file's extension, and the input's type and shape.

#include <array>

#include "attempt.hpp"
#include "tools/inputs/arrays.hpp"

namespace infer {
namespace {

PortDeclaration port_for(size_t type, size_t form) {
  using enum DataType;
  constexpr std::array kTypes{F32, F16, F64, I64, I32, U8, Bool, String};
  using Dimensions = std::vector<Dimension>;
  const std::array<std::optional<Dimensions>, 6> shapes{std::nullopt,         Dimensions{{}, {3}},
                                                        Dimensions{{2}, {3}}, Dimensions{{}, {}, {}},
                                                        Dimensions{},         Dimensions{{}, {0}}};
  return {.name = "x",
          .type = kTypes.at(type % kTypes.size()),
          .shape = shapes.at(form % 64 % shapes.size()),
          .is_sequence = (form & 64) != 0,
          .is_optional = (form & 128) != 0};
}

void load(std::span<const uint8_t> bytes) {
  constexpr std::array kNames{"x.npy", "x.npz", "x.pb", "x.csv", "x.bin", "x.json"};
  if (bytes.size() < 3) return;
  const PortDeclaration port = port_for(bytes[1], bytes[2]);
  attempt(kNames.at(bytes[0] % kNames.size()), bytes.subspan(3), [&](const std::filesystem::path& path) {
    for (const Tensor& array : decode_arrays({path, port}, port, "input")) fit_array(array, port, "the file");
  });
}

}  // namespace
}  // namespace infer

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  infer::load({bytes, size});
  return 0;
}
