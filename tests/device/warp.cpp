// This file must not be compiled with ThreadSanitizer, which would take its own state for races.
#include "tests/device/warp.hpp"

#include <ucontext.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "runtime/device/decode/lanes.cuh"

extern "C" {
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
[[gnu::weak]] void __tsan_acquire(void* address);
[[gnu::weak]] void __tsan_release(void* address);
}

namespace flowrun::decoders {
namespace {

struct Coroutine {
  std::array<void*, 5> registers;
  void* fiber = nullptr;  // ThreadSanitizer's
  std::unique_ptr<u8[]> stack;
};

// Lanes take turns in a ring. The first to leave a call arrives at the next while others have still
// to read the last, so calls use two of these in turn.
struct Call {
  std::array<u32, kLanes> values;
  u32 truths;
  int line;
};

struct Warp {
  std::array<Coroutine, kLanes> lanes;
  Coroutine caller;
  std::array<Call, 2> calls;
  u32 turns = 0;
  u32 reversal = 0;  // every other warp starts with its last lane
  const std::function<void()>* work = nullptr;
};

thread_local Warp warp;

bool has_sanitizer() { return __tsan_switch_to_fiber != nullptr; }

[[gnu::noinline, gnu::no_sanitize_address]] void resume(Coroutine& to) {
  __builtin_longjmp(to.registers.data(), 1);
}

// swapcontext would make a system call each time.
[[gnu::noinline, gnu::no_sanitize_address]] void switch_to(Coroutine& to, Coroutine& from) {
  constexpr unsigned kOrdersNothing = 1;
  if (has_sanitizer()) __tsan_switch_to_fiber(to.fiber, kOrdersNothing);
  if (__builtin_setjmp(from.registers.data()) == 0) resume(to);
}

template <class Wait>
void with_barrier(void* address, Wait wait) {
  if (has_sanitizer()) __tsan_release(address);
  wait();
  if (has_sanitizer()) __tsan_acquire(address);
}

Call& present_call() { return warp.calls[warp.turns / kLanes % 2]; }

// Returns once all lanes have made this call. Line 0 is the end of their work.
const Call& arrive(u32 value, int line) {
  Call& call = present_call();
  const u32 lane = own_lane();
  if (warp.turns % kLanes == 0) {
    call.truths = 0;
    call.line = line;
  } else if (call.line != line) {
    std::fprintf(stderr, "lanes have diverged, to lines %d and %d\n", call.line, line);
    std::abort();
  }
  call.values[lane] = value;
  call.truths |= (value & 1) << lane;
  const bool has_ended = ++warp.turns % kLanes == 0 && line == 0;
  switch_to(has_ended ? warp.caller : warp.lanes[own_lane()], warp.lanes[lane]);
  return call;
}

void run_lane() {
  switch_to(warp.caller, warp.lanes[own_lane()]);
  for (;;) {
    if (has_sanitizer()) __tsan_acquire(&warp.work);
    (*warp.work)();
    if (has_sanitizer()) __tsan_release(&warp.caller);
    arrive(0, 0);
  }
}

[[gnu::noinline, gnu::no_sanitize_address]] void start(Coroutine& lane) {
  constexpr size_t kStackBytes = 256 << 10;
  lane.stack = std::make_unique_for_overwrite<u8[]>(kStackBytes);
  if (has_sanitizer()) lane.fiber = __tsan_create_fiber(0);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {lane.stack.get(), 0, kStackBytes};
  makecontext(&context, run_lane, 0);
  if (__builtin_setjmp(warp.caller.registers.data()) == 0) setcontext(&context);
}

}  // namespace

u32 own_lane() { return warp.turns % kLanes ^ warp.reversal; }

void sync_lanes(int line) {
  with_barrier(&present_call(), [&] { arrive(0, line); });
}

u32 from_lane(u32 value, u32 lane, int line) { return arrive(value, line).values.at(lane); }
u32 lanes_where(bool holds, int line) { return arrive(holds ? 1 : 0, line).truths; }

void on_a_warp(const std::function<void()>& work) {
  if (has_sanitizer()) warp.caller.fiber = __tsan_get_current_fiber();
  for (; !warp.lanes[own_lane()].stack; ++warp.turns) start(warp.lanes[own_lane()]);
  warp.work = &work;
  warp.reversal ^= kLanes - 1;
  if (has_sanitizer()) __tsan_release(&warp.work);
  switch_to(warp.lanes[own_lane()], warp.caller);
  if (has_sanitizer()) __tsan_acquire(&warp.caller);
}

}  // namespace flowrun::decoders
