// What the files of the C API share.
#pragma once

#include <flowrun/flowrun.h>
#include <fmt/ranges.h>

#include <flowrun/flowrun.hpp>
#include <mutex>

struct flowrun_engine {
  flowrun::Engine engine;
};

struct flowrun_job {
  flowrun::Job job;
  std::map<std::string, flowrun::Inlet> inlets{};
  std::map<std::string, flowrun::Outlet> outlets{};
  std::optional<flowrun::Report> report{};
  mutable std::mutex spelling{};
  mutable std::string json{};  // of the report, once it has been asked for
  flowrun::JobPlan plan{};
  std::vector<flowrun_node_type> node_types{};  // that point into it
};

namespace flowrun {

// Sets this thread's `flowrun_error`.
flowrun_status failed(flowrun_status status, const char* message);

template <class Action>
flowrun_status guarded(Action action) noexcept {
  try {
    if constexpr (std::is_same_v<decltype(action()), flowrun_status>) {
      return action();
    } else {
      action();
      return FLOWRUN_OK;
    }
  } catch (const Cancelled& error) {
    return failed(FLOWRUN_CANCELLED, error.what());
  } catch (const InputError& error) {
    return failed(FLOWRUN_BAD_INPUT, error.what());
  } catch (const IoError& error) {
    return failed(FLOWRUN_IO_FAILED, error.what());
  } catch (const DeviceError& error) {
    return failed(FLOWRUN_DEVICE_FAILED, error.what());
  } catch (const std::exception& error) {
    return failed(FLOWRUN_FAILED, error.what());
  } catch (...) {
    return failed(FLOWRUN_FAILED, "an unknown exception was thrown");
  }
}

template <class Pointer>
Pointer given(Pointer pointer) {
  if (pointer == nullptr) throw InputError{"a required argument is a null pointer"};
  return pointer;
}

inline Array from_c(const flowrun_array* array) {
  const auto sizes = [&](const int64_t* first) {
    return array->rank > 0 ? std::vector(given(first), first + array->rank)
                           : std::vector<int64_t>{};
  };
  return {given(array)->data,
          given(array->dtype),
          sizes(array->shape),
          array->on_device != 0 ? Space::device : Space::host,
          array->strides != nullptr ? sizes(array->strides) : std::vector<int64_t>{},
          array->read_only != 0};
}

// What a flowrun_array points into.
struct Owner {
  explicit Owner(Array held)
      : array{std::move(held)}, fields{fmt::format("{}", fmt::join(array.fields, ","))} {}

  flowrun_array view() {
    return {array.data,
            array.dtype.c_str(),
            static_cast<int>(array.shape.size()),
            array.shape.data(),
            array.strides.empty() ? nullptr : array.strides.data(),
            array.space == Space::device ? 1 : 0,
            array.read_only ? 1 : 0,
            fields.c_str(),
            this};
  }

  Array array;
  std::string fields;
};

}  // namespace flowrun
