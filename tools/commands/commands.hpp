#pragma once

#include "tools/commands/options.hpp"

namespace infer {

/// The process's exit status.
enum class Status { Success = 0, ResultsDiffer = 1, BadUsage = 2, BadModel = 3, DeviceFailed = 4 };

Status run_command(const Options& options);
Status bench_command(const Options& options);
Status dot_command(const Options& options);
Status devices_command(const Options& options);

}  // namespace infer
