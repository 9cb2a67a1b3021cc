#include "kernels/python/batch_call.hpp"

#include <bit>

#include "runtime/base/stop.hpp"

namespace flowrun {

Caller::~Caller() {
  try {
    if (!kept_.empty()) stream_.await();
  } catch (const DeviceError&) {
    return;  // the run has reported it
  }
}

Memory Caller::copy_of(ConstBytes bytes) {
  const size_t size = std::bit_ceil(bytes.size());  // so that there are few sizes
  Memory memory;
  {
    const std::scoped_lock lock{spares_->mutex};
    if (auto spare = spares_->by_size.extract(size)) memory = std::move(spare.mapped());
  }
  if (!memory) memory = allocate_host(static_cast<int64_t>(size));
  std::ranges::copy(bytes, memory.get());
  return {memory.get(), [memory, size, weak = std::weak_ptr{spares_}](u8*) {
            if (const std::shared_ptr<Spares> spares = weak.lock()) {
              const std::scoped_lock lock{spares->mutex};
              spares->by_size.emplace(size, memory);
            }
          }};
}

void Caller::watch(std::vector<std::shared_ptr<void>> owners) {
  if (stream_.gpu() < 0) return;
  const auto is_held = [](const std::shared_ptr<void>& owner) { return owner.use_count() > 1; };
  const auto dropped = std::partition(kept_.begin(), kept_.end(), is_held);
  if (dropped != kept_.end()) stream_.await();
  kept_.erase(dropped, kept_.end());
  std::ranges::copy_if(owners, std::back_inserter(kept_), is_held);
}

BatchCall::BatchCall(const NodeFunction& function, Caller& caller, const Launch& launch,
                     std::span<const Operand> operands, Range batch, bool is_alone, Take take)
    : function_{function}, caller_{caller}, batch_{batch}, take_{std::move(take)} {
  const Halo& halo = function.halo;
  const Range seen =
      Range{batch.begin - halo.before, batch.end + halo.after}.clamped(launch.frames);
  first = seen.begin;
  frames = seen.size();
  gpu = caller.stream().gpu();
  stream = caller.stream().handle();
  for (size_t k = 0; k < operands.size(); ++k) {
    const auto& [dtype, frame, axis] = operands[k];
    const Buffer& buffer = launch.in[k];
    const Range own = axis == StreamAxis::present ? seen : Range{0, 1};
    Array& array =
        in.emplace_back(buffer.data + bytes_of(dtype, own.begin * elements(frame) - buffer.begin),
                        std::string{name_of(dtype)},
                        axis == StreamAxis::absent ? frame : concat({own.size()}, frame),
                        gpu < 0 ? Space::host : Space::device);
    const auto loan = std::ranges::find(launch.loans, buffer.data, &std::shared_ptr<u8>::get);
    if (loan != launch.loans.end() && is_alone) {
      // With a count of its own, which says whether the function has kept it.
      array.owner = std::make_shared<Memory>(*loan);
    } else if (gpu < 0) {
      const auto bytes = static_cast<size_t>(bytes_of(dtype, elements(array.shape)));
      array.owner = caller.copy_of({static_cast<const u8*>(array.data), bytes});
      array.data = array.owner.get();
    } else {
      array.read_only = true;
    }
  }
}

void BatchCall::run() {
  try {
    function_.function.call(*this);
    if (!has_result_) throw Error{"it gave no result"};
  } catch (const std::exception& error) {
    throw_if_stopping();
    const std::string text = fmt::format("{} failed on frames {} to {}: {}", function_.label, first,
                                         first + frames - 1, error.what());
    if (dynamic_cast<const InputError*>(&error) != nullptr) throw InputError{text};
    throw Error{text};
  }
  std::vector<std::shared_ptr<void>> owners;
  owners.reserve(in.size());
  for (Array& array : in) owners.push_back(std::move(array.owner));
  caller_.watch(std::move(owners));
}

DType BatchCall::checked_dtype(const Array& result) const {
  const std::vector<std::string> names = dtype_names();
  if (std::ranges::count(names, result.dtype) == 0 || is_stored_only(dtype_named(result.dtype)))
    throw InputError{fmt::format("it returned the dtype {}, which flowrun lacks", result.dtype)};
  const DType dtype = dtype_named(result.dtype);
  if (function_.dtype && dtype != *function_.dtype) {
    throw InputError{fmt::format("it returned the dtype {}, but the node's is {}", result.dtype,
                                 name_of(*function_.dtype))};
  }
  return dtype;
}

void BatchCall::check_shape(const Array& result) const {
  if (result.shape.empty() || result.shape[0] != frames) {
    throw InputError{fmt::format(
        "it returned {} for {} frames, but its result must have the length of its input{}",
        result.shape.empty() ? "a scalar" : fmt::format("{} frames", result.shape[0]), frames,
        function_.halo.frames() > 0 ? ", halo included" : "")};
  }
  const Shape frame{result.shape.begin() + 1, result.shape.end()};
  if (function_.frame && frame != *function_.frame) {
    throw InputError{fmt::format("it returned frames of the shape {}, but the node's have {}",
                                 shape_text(frame), shape_text(*function_.frame))};
  }
  if (elements(frame) == 0 || std::ssize(frame) > kMostAxes) {
    throw InputError{
        fmt::format("it returned the shape {}, whose frames are empty or have too many axes",
                    shape_text(result.shape))};
  }
}

void BatchCall::check_place(const Array& result) const {
  const bool is_on_gpu = result.space == Space::device;
  if (is_on_gpu == (gpu >= 0) && caller_.stream().holds(result.data)) return;
  const char* place = "the host";
  if (is_on_gpu) place = gpu < 0 ? "a GPU" : "another GPU";
  throw InputError{
      fmt::format("it returned an array on the wrong device: on {}, though its input was on {}",
                  place, gpu < 0 ? "the host" : fmt::format("cuda:{}", gpu))};
}

void BatchCall::give(const Array& result) {
  throw_if_stopping();
  const DType dtype = checked_dtype(result);
  check_shape(result);
  check_place(result);
  const Shape frame{result.shape.begin() + 1, result.shape.end()};
  const int64_t bytes = bytes_of(dtype, elements(frame));
  take_(dtype, frame,
        {static_cast<const u8*>(result.data) + (batch_.begin - first) * bytes,
         static_cast<size_t>(batch_.size() * bytes)});
  has_result_ = true;
}

}  // namespace flowrun
