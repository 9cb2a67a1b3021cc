#pragma once

#include <flowrun/array.hpp>

#include "runtime/device/device.hpp"
#include "runtime/io/formats/format.hpp"

namespace flowrun {

// A host program's array, and where it turned out to lie. A later run of the same plan puts
// another like it in its place.
struct Located {
  const Array& array;
  Exposed::Space space;
  const Platform* platform;
};

// What a `read` node takes an array's elements for.
struct ReadAs {
  DType dtype = DType::uint8;
  Shape frame{};
  bool frame_is_given = false;
  bool is_raw = false;  // the node says that the array's own type and shape mean nothing
};

// A feed that is told what the job takes its bytes for.
struct TypedFeed : Feed {
  std::optional<Array> like;  // its blocks, without their data
  ReadAs read_as;
};

DType element_type(const Array& array);

// These throw InputError.
void check_room(const ArrayInfo& type, int64_t room, int64_t bytes);
void check_layout(const Array& array);
void check_fits(const Array& array, const ReadAs& wanted);

using TakeFrames = std::function<void(const Array&, const Stopping&)>;

std::shared_ptr<Source> array_source(Located from);

// The first two set `result` when the job has succeeded.
std::shared_ptr<Sink> array_sink(Located to, const ArrayInfo& type, std::optional<Array>& result);
std::shared_ptr<Sink> collecting_sink(const ArrayInfo& type, std::optional<Array>& result);
std::shared_ptr<Sink> callback_sink(const ArrayInfo& type, TakeFrames take);

}  // namespace flowrun
