#include <exception>
#include <new>
#include <span>

#include "graph/error.hpp"
#include "tools/cli/command_line.hpp"
#include "tools/reports/terminal.hpp"

namespace {

using infer::Status;

Status fail(Status status, std::string_view message) {
  infer::print_error(message);
  return status;
}

Status run(std::span<char*> arguments) {
  try {
    return infer::run_command_line({arguments.begin(), arguments.end()});
  } catch (const infer::UsageError& error) {
    return fail(Status::BadUsage, error.what());
  } catch (const infer::ModelError& error) {
    return fail(Status::BadModel, error.what());
  } catch (const infer::DeviceError& error) {
    return fail(Status::DeviceFailed, error.what());
  } catch (const std::bad_alloc&) {
    return fail(Status::DeviceFailed, "out of memory; try a smaller batch or smaller inputs");
  } catch (const std::exception& error) {
    return fail(Status::BadModel, fmt::format("a fault in infer itself, worth reporting: {}", error.what()));
  }
}

}  // namespace

int main(int count, char** arguments) { return static_cast<int>(run(std::span(arguments, count).subspan(1))); }
