#pragma once

#include <string_view>
#include <vector>

#include "tools/inputs/declarations.hpp"
#include "tools/inputs/input_file.hpp"

// Arrays from files, made to fit a port. Failures are UsageErrors that name the file and the likely cause.

namespace infer {

/// The array in a file; only a sequence or an optional in a .pb can give more or fewer than one. Where the format has
/// no type or shape, they follow from `port`, which messages call a `role`: "input", say.
std::vector<Tensor> decode_arrays(const InputFile& file, const PortDeclaration& port, std::string_view role);

/// The array in the input's rank and type. A note says so if that loses precision.
Tensor fit_array(const Tensor& array, const PortDeclaration& input, std::string_view source);

}  // namespace infer
