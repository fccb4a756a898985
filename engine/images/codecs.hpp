#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/images/decoders.hpp"
#include "graph/data/tensor.hpp"

namespace infer {

/// The contents of a file, turned upright. Throws a UsageError that names `source`.
Photo decode_photo(std::string_view bytes, std::string_view source);

/// In RGB, with 8 bits a channel.
Image in_true_colour(Photo photo);

/// ImageDecoder's work, as ImportRequest::decode_image. The operator leaves an image as it is stored, upright or not.
std::vector<Tensor> decoded_pixels(const std::vector<Tensor>& operands);

std::string encode_png(const Image& image);

}  // namespace infer
