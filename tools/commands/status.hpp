#pragma once

#include <functional>
#include <string>

namespace infer {

/// The process's exit status.
enum class Status { Success = 0, ResultsDiffer = 1, BadUsage = 2, BadModel = 3, DeviceFailed = 4 };

/// What `action` returns or, if it throws, the status that stands for that failure, whose message goes to `report`.
Status status_of(const std::function<Status()>& action, const std::function<void(const std::string&)>& report);

}  // namespace infer
