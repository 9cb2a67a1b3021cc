#include <flowrun/function.h>

#include <deque>

#include "apps/flowrun/cli.hpp"
#include "apps/lib/c_support.hpp"
#include "apps/lib/registry.hpp"
#include "kernels/python/python.hpp"

namespace flowrun {
namespace {

void throw_unless_ok(flowrun_status status) {
  if (status == FLOWRUN_BAD_INPUT) throw InputError{flowrun_error()};
  if (status == FLOWRUN_DEVICE_FAILED) throw DeviceError{flowrun_error()};
  if (status != FLOWRUN_OK) throw Error{flowrun_error()};
}

void call_in_c(const flowrun_interpreter& interpreter, void* handle, FunctionCall& call) {
  struct Farewell {
    void (*leave)() = nullptr;
    ~Farewell() {
      if (leave != nullptr) leave();
    }
  };
  thread_local Farewell farewell;
  if (interpreter.leave != nullptr) farewell.leave = interpreter.leave;

  std::deque<Owner> owners;
  std::vector<flowrun_array> in;
  in.reserve(call.in.size());
  for (const Array& array : call.in) in.push_back(owners.emplace_back(array).view());
  const flowrun_call own{in.size(), in.data(),   call.first, call.frames,
                         call.gpu,  call.stream, &call};
  throw_unless_ok(interpreter.call(interpreter.context, handle, &own));
}

Interpreter from_c(const flowrun_interpreter* interpreter) {
  given(given(interpreter)->find);
  given(interpreter->call);
  return [own = *interpreter](const FunctionSpec& spec) {
    flowrun_function found{spec.name.c_str(),
                           spec.folder.c_str(),
                           spec.arrays.c_str(),
                           spec.params.c_str(),
                           spec.node.c_str(),
                           nullptr,
                           0,
                           nullptr};
    throw_unless_ok(own.find(own.context, &found));
    return Function{std::bind_front(call_in_c, own, found.handle),
                    {found.files, found.files + found.file_count}};
  };
}

FunctionCall& call_of(const flowrun_call* call) {
  return *static_cast<FunctionCall*>(given(call)->own);
}

}  // namespace
}  // namespace flowrun

using namespace flowrun;

flowrun_status flowrun_define(flowrun_job* job, const char* op,
                              const flowrun_interpreter* interpreter) {
  return guarded([&] { given(job)->job.define(given(op), from_c(interpreter)); });
}

int flowrun_main(int argc, char** argv, const char* op, const flowrun_interpreter* interpreter) {
  Registry registry;
  const int refused = exit_status_of(
      [&] { registry = with_ops(builtin_ops(), {function_op(given(op), from_c(interpreter))}); });
  return refused != 0 ? refused : run_command_line(argc, argv, cuda_platform(), registry);
}

flowrun_status flowrun_has_op(flowrun_job* job, const char* op, int* has) {
  return guarded([&] { *given(has) = given(job)->job.has_op(given(op)) ? 1 : 0; });
}

flowrun_status flowrun_give(const flowrun_call* call, const flowrun_array* result) {
  return guarded([&] { call_of(call).give(from_c(result)); });
}

flowrun_status flowrun_await(const flowrun_call* call) {
  return guarded([&] { call_of(call).await(); });
}

flowrun_status flowrun_keep(const flowrun_array* input, flowrun_array* kept) {
  return guarded([&] {
    given(kept);
    *kept = (new Owner{static_cast<const Owner*>(given(given(input)->owner))->array})->view();
  });
}

flowrun_status flowrun_fail(flowrun_status status, const char* message) {
  return failed(status, message != nullptr ? message : "");
}
