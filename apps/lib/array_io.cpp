#include "apps/lib/array_io.hpp"

#include <cstring>
#include <shared_mutex>

#include "kernels/common/views.hpp"
#include "runtime/base/parallel.hpp"
#include "runtime/base/text.hpp"
#include "runtime/io/whole_units.hpp"

namespace flowrun {
namespace {

Array array_of(const ArrayInfo& type, const void* data, int64_t bytes) {
  Array array{.data = const_cast<void*>(data),
              .dtype = std::string{name_of(type.dtype)},
              .shape = type.shape(bytes / type.frame_bytes())};
  for (const RecordField& field : type.fields) {
    array.fields.push_back(field.name);
    array.field_dtypes.emplace_back(name_of(field.dtype));
  }
  const bool is_summary = type.packing == Packing::record && has_extremes(type.fields);
  if (is_summary && !turn_into_floats(type.fields, array.data)) {
    array.dtype = name_of(DType::float64);
    array.shape = {std::ssize(type.fields)};
    std::ranges::fill(array.field_dtypes, array.dtype);
  }
  return array;
}

u8* start_of(const Located& located) { return static_cast<u8*>(located.array.data); }

class ArraySource final : public Source {
 public:
  explicit ArraySource(Located from) : from_{from} {}

  void read(int64_t offset, Bytes to) override {
    if (from_.space == Exposed::Space::device)
      return from_.platform->copy(to.data(), start_of(from_) + offset, std::ssize(to));
    std::memcpy(to.data(), start_of(from_) + offset, to.size());
  }
  std::optional<Exposed> exposed() const override { return Exposed{start_of(from_), from_.space}; }
  bool rewind() override { return true; }

 private:
  Located from_;
};

class ArraySink final : public Sink, ArrayWriter {
 public:
  ArraySink(Located to, ArrayInfo type, std::optional<Array>& result)
      : to_{to}, room_{to_.array.bytes()}, type_{std::move(type)}, result_{result} {
    if (type_.frames) check_room(type_, room_, *type_.frames * type_.frame_bytes());
  }

  // The GPU would copy a stream of unknown length past the array's end.
  Roles roles() override { return {.array = type_.frames ? this : nullptr}; }
  Exposed array() const override { return {start_of(to_), to_.space}; }
  bool is_fresh() const override { return false; }

  void put(int64_t offset, ConstBytes from) override {
    check_room(type_, room_, offset + std::ssize(from));
    expect({offset, offset + std::ssize(from)});
    if (to_.space != Exposed::Space::device) return copy_in_parallel(start_of(to_) + offset, from);
    to_.platform->copy(start_of(to_) + offset, from.data(), std::ssize(from));
  }
  void expect(Range bytes) override {
    if (to_.space == Exposed::Space::host)
      scout_->run_ahead(start_of(to_), type_.known_bytes(), bytes);
  }
  void end(int64_t bytes) override { bytes_ = bytes; }

  void commit() override {
    result_ = array_of(type_, to_.array.data, bytes_);
    result_->space = to_.array.space;
    result_->owner = to_.array.owner;
  }
  bool rewind() override {
    scout_.emplace();
    return true;
  }

 private:
  Located to_;
  int64_t room_;
  ArrayInfo type_;
  std::optional<Array>& result_;
  int64_t bytes_ = 0;
  std::optional<PageScout> scout_{std::in_place};
};

// A new array, of a length that is known.
class NewArraySink final : public Sink, ArrayWriter {
 public:
  NewArraySink(ArrayInfo type, int64_t bytes, std::optional<Array>& result)
      : type_{std::move(type)}, bytes_{bytes}, result_{result} {}

  Roles roles() override { return {.array = this}; }
  Exposed array() const override { return {memory_.get(), Exposed::Space::host}; }
  bool is_fresh() const override { return true; }
  void open(const Stopping&) override { memory_ = allocate_host(std::max<int64_t>(bytes_, 1)); }
  void put(int64_t offset, ConstBytes from) override {
    expect({offset, offset + std::ssize(from)});
    copy_in_parallel(memory_.get() + offset, from);
  }
  void expect(Range bytes) override { scout_->run_ahead(memory_.get(), bytes_, bytes); }

  void commit() override {
    result_ = array_of(type_, memory_.get(), bytes_);
    result_->owner = std::move(memory_);
  }
  bool rewind() override {
    scout_.emplace();
    return true;
  }

 private:
  ArrayInfo type_;
  int64_t bytes_;
  std::optional<Array>& result_;
  Memory memory_;
  std::optional<PageScout> scout_{std::in_place};
};

class GrowingSink final : public Sink {
 public:
  GrowingSink(ArrayInfo type, std::optional<Array>& result)
      : type_{std::move(type)}, result_{result} {}

  Roles roles() override { return {}; }

  void put(int64_t offset, ConstBytes from) override {
    const int64_t end = offset + std::ssize(from);
    std::shared_lock lock{moving_};
    if (end > memory_->size()) {
      lock.unlock();
      grow(end);
      lock.lock();
    }
    scout_->run_ahead(memory_->data(), std::min(memory_->size(), end + end / 4), {offset, end});
    copy_in_parallel(memory_->data() + offset, from);
  }
  void end(int64_t bytes) override { bytes_ = bytes; }

  void commit() override {
    memory_->resize(bytes_);
    result_ = array_of(type_, memory_->data(), bytes_);
    result_->owner = std::move(memory_);
  }
  bool rewind() override {
    scout_.emplace();
    memory_ = std::make_shared<GrowingMemory>();
    return true;
  }

 private:
  // Spare room costs nothing, since its pages are never touched.
  void grow(int64_t bytes) {
    const std::scoped_lock lock{moving_};
    if (bytes > memory_->size()) memory_->resize(round_up(bytes + std::min(bytes, GiB), 2 * MiB));
  }

  ArrayInfo type_;
  std::optional<Array>& result_;
  std::shared_mutex moving_;
  std::shared_ptr<GrowingMemory> memory_ = std::make_shared<GrowingMemory>();
  std::optional<PageScout> scout_{std::in_place};
  int64_t bytes_ = 0;
};

class CallbackSink final : public Sink {
 public:
  CallbackSink(ArrayInfo type, TakeFrames take) : type_{std::move(type)}, take_{std::move(take)} {}

  Roles roles() override { return {Order::own_thread}; }
  void open(const Stopping& stopping) override { stopping_ = stopping; }

  void put(int64_t, ConstBytes from) override {
    frames_.add(from, type_.frame_bytes(), std::bind_front(&CallbackSink::give, this));
  }

 private:
  void give(ConstBytes bytes) {
    // The record of `stats` may be rewritten, and others may read the chunk.
    std::vector<u8> own;
    if (has_extremes(type_.fields)) bytes = own = {bytes.begin(), bytes.end()};
    Array frames = array_of(type_, bytes.data(), std::ssize(bytes));
    frames.read_only = true;
    take_(frames, stopping_);
  }

  ArrayInfo type_;
  TakeFrames take_;
  Stopping stopping_;
  WholeUnits frames_;
};

}  // namespace

int64_t Array::size() const {
  if (std::ranges::any_of(shape, [](int64_t n) { return n < 0; }))
    throw InputError{fmt::format("the array's shape {} has a negative size", shape_text(shape))};
  return elements(shape);
}

int64_t Array::bytes() const { return bytes_of(element_type(*this), size()); }

DType element_type(const Array& array) {
  return array.dtype == "bytes" ? DType::uint8 : dtype_named(array.dtype);
}

void check_layout(const Array& array) {
  const DType dtype = element_type(array);
  if (array.size() == 0) return;
  if (array.data == nullptr) throw InputError{"the array's data is a null pointer"};
  if (reinterpret_cast<std::uintptr_t>(array.data) % bytes_of(dtype, 1) != 0)
    throw InputError{"the array doesn't start on a multiple of its element's size; pass a copy"};
  if (array.strides.empty()) return;
  bool dense = array.strides.size() == array.shape.size();
  int64_t stride = 1;
  for (size_t k = array.shape.size(); dense && k-- > 0; stride *= array.shape[k])
    dense = array.shape[k] == 1 || array.strides[k] == stride;
  if (!dense) throw InputError{"the array is not contiguous in C order; pass a copy that is"};
}

void check_room(const ArrayInfo& type, int64_t room, int64_t bytes) {
  if (bytes <= room) return;
  throw InputError{fmt::format("the output array has room for {} frames, but {}{} come",
                               room / type.frame_bytes(), type.frames ? "" : "at least ",
                               ceil_div(bytes, type.frame_bytes()))};
}

// Types that only files have can't be meant as a conversion, so an array may hold their parts.
void check_fits(const Array& array, const ReadAs& wanted) {
  if (array.dtype == "bytes") return;
  const DType own = element_type(array);
  if (own != wanted.dtype) {
    const bool holds_parts = !is_inexact(own) && 2 * info(own).bits == info(wanted.dtype).bits;
    if (own == DType::uint8 && wanted.is_raw) return;
    if (is_stored_only(wanted.dtype) && (own == DType::uint8 || holds_parts)) return;
    throw InputError{
        fmt::format("the array holds {}, but the node's dtype is {}; convert it{}", name_of(own),
                    name_of(wanted.dtype),
                    own == DType::uint8 ? ", or set format: raw if it is their bytes" : "")};
  }
  const Shape frame{array.shape.begin() + (array.shape.empty() ? 0 : 1), array.shape.end()};
  const bool regroups = wanted.frame.empty() || keeps_channels(frame, wanted.frame);
  if (frame == wanted.frame || wanted.is_raw || (wanted.frame_is_given && regroups)) return;
  throw InputError{fmt::format(
      "the array's frames have the shape {}, but the stream's have {}; {}", shape_text(frame),
      shape_text(wanted.frame),
      wanted.frame_is_given ? "set format: raw to regroup its elements anyway"
                            : "give every block one shape of frame, or set the node's frame")};
}

std::shared_ptr<Source> array_source(Located from) { return std::make_shared<ArraySource>(from); }

std::shared_ptr<Sink> array_sink(Located to, const ArrayInfo& type, std::optional<Array>& result) {
  return std::make_shared<ArraySink>(to, type, result);
}

std::shared_ptr<Sink> collecting_sink(const ArrayInfo& type, std::optional<Array>& result) {
  if (!type.frames) return std::make_shared<GrowingSink>(type, result);
  return std::make_shared<NewArraySink>(type, *type.frames * type.frame_bytes(), result);
}

std::shared_ptr<Sink> callback_sink(const ArrayInfo& type, TakeFrames take) {
  return std::make_shared<CallbackSink>(type, std::move(take));
}

}  // namespace flowrun
