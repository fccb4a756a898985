#include "tools/commands/status.hpp"

#include <new>

#include "graph/error.hpp"

namespace infer {

Status status_of(const std::function<Status()>& action, const std::function<void(const std::string&)>& report) {
  const auto fail = [&](Status status, const std::string& message) {
    report(message);
    return status;
  };
  try {
    return action();
  } catch (const UsageError& error) {
    return fail(Status::BadUsage, error.what());
  } catch (const ModelError& error) {
    return fail(Status::BadModel, error.what());
  } catch (const DeviceError& error) {
    return fail(Status::DeviceFailed, error.what());
  } catch (const std::bad_alloc&) {
    return fail(Status::DeviceFailed, "out of memory; try a smaller batch or smaller inputs");
  } catch (const std::exception& error) {
    return fail(Status::BadModel, fmt::format("a fault in infer itself, worth reporting: {}", error.what()));
  }
}

}  // namespace infer
