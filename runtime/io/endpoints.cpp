#include "runtime/io/endpoints.hpp"

#include "runtime/io/disk.hpp"

namespace flowrun {

void Source::read_later(Disk&, int64_t offset, Bytes to, Done done) {
  DoneGroup{std::move(done)}.attempt([&] { read(offset, to); });
}

std::optional<Exposed> Sink::exposed() {
  const ArrayWriter* writer = roles().array;
  return writer != nullptr ? std::optional{writer->array()} : std::nullopt;
}

}  // namespace flowrun
