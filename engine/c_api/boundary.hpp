#pragma once

#include <infer/infer.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "gpu_backend/device.hpp"

// What every function of the C interface does at its edge.

namespace infer {

/// The status of the exception that is being handled, whose message becomes this thread's last.
infer_status status_of_failure() noexcept;

infer_status guarded(const auto& action) noexcept {
  try {
    action();
    return INFER_OK;
  } catch (...) {
    return status_of_failure();
  }
}

template <class Target>
Target* required(Target* pointer, std::string_view name) {
  if (pointer == nullptr) throw UsageError("the argument \"{}\" is null", name);
  return pointer;
}

/// Gives the caller the handle that `make` returns.
template <class Handle>
infer_status creating(Handle** handle, const auto& make) noexcept {
  return guarded([&] {
    *required(handle, "for the result") = nullptr;
    *handle = new Handle(make());
  });
}

/// Ends a handle that holds something of a driver's. A forked child can only leave it behind.
template <class Handle>
void release(Handle* handle) noexcept {
  if (!is_forked()) delete handle;
}

template <class Item>
const Item* item_at(const std::vector<Item>& items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

}  // namespace infer
