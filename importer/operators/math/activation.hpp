#pragma once

#include <span>
#include <string_view>

#include "graph/builder/builder.hpp"

namespace infer {

Value softplus(Value x);

/// An activation that an attribute names, as recurrent layers and fused operators do. It takes the parameters that
/// it has from the front of `alphas` and `betas`, and its defaults once they are empty.
Value activate(std::string_view name, Value x, std::span<const double>& alphas, std::span<const double>& betas);

}  // namespace infer
