#pragma once

#include "graph/builder/builder.hpp"

namespace infer {

/// The first `bins` of the transform of [..., samples, parts], as [..., bins, 2]. The parts are the real one and
/// perhaps the imaginary one. The samples are cut, or filled up with zeros, to `length`. The inverse is not scaled.
Value fourier(Value x, int64_t length, int64_t bins, bool inverse);

}  // namespace infer
