#pragma once

namespace infer {

const char* version();
/// A hash of the compiler and of all the sources that plans depend on. The command and the libraries of one build have
/// the same.
const char* source_digest();

}  // namespace infer
