#include "engine/c_api/boundary.hpp"

#include <new>

#include "engine/version.hpp"

namespace infer {
namespace {

std::string& last_error() {
  thread_local std::string message;
  return message;
}

infer_status fail(infer_status status, const char* message, const char* preface = "") noexcept {
  try {
    last_error().assign(preface).append(message);
  } catch (const std::bad_alloc&) {
    last_error().clear();
  }
  return status;
}

}  // namespace

infer_status status_of_failure() noexcept {
  try {
    throw;
  } catch (const UsageError& error) {
    return fail(INFER_INPUT_ERROR, error.what());
  } catch (const ModelError& error) {
    return fail(INFER_MODEL_ERROR, error.what());
  } catch (const DeviceError& error) {
    return fail(INFER_DEVICE_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return fail(INFER_DEVICE_ERROR, "out of memory; try a smaller batch or smaller inputs");
  } catch (const std::exception& error) {
    return fail(INFER_MODEL_ERROR, error.what(), "a fault in infer itself, worth reporting: ");
  } catch (...) {
    return fail(INFER_DEVICE_ERROR, "the driver or the log threw an unknown exception");
  }
}

}  // namespace infer

const char* infer_last_error() { return infer::last_error().c_str(); }
const char* infer_version() { return infer::version(); }
