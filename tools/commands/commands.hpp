#pragma once

#include "tools/commands/options.hpp"
#include "tools/commands/status.hpp"

namespace infer {

Status run_command(const Options& options);
Status bench_command(const Options& options);
/// What `bench` does with a language model.
Status bench_text_command(const Options& options);
Status build_command(const Options& options);
Status tune_command(const Options& options);
Status dot_command(const Options& options);
Status calibrate_command(const Options& options);
Status verify_command(const Options& options);
Status test_command(const Options& options);
Status eval_command(const Options& options);
Status inspect_command(const Options& options);
Status devices_command(const Options& options);
Status ops_command(const Options& options);

}  // namespace infer
