#pragma once

namespace infer {

const char* version();

}  // namespace infer
