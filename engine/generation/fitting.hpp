#pragma once

#include <functional>

#include "engine/generation/decoder_ports.hpp"
#include "engine/generation/folder.hpp"

namespace infer {

/// That of the tokens, in a cache of [batch, heads, rows, features].
constexpr int kRowAxis = 2;

/// GroupQueryAttention counts the mask, and writes the new rows after the last in use. Other graphs join them to the
/// end of the past.
bool writes_into_past(const Model& decoder);

/// Fits a decoder's graph to a cache with room to spare. Its mask's input takes the items' lengths instead, as a
/// column. Its outputs are each cache's new rows and then, for a single token, the logits.
std::function<void(ImportRequest&)> fitting_for(const Model& decoder, const LanguageFolder& folder);

}  // namespace infer
