#include "runtime/hostcall/layout.hpp"

#include <sys/mman.h>

#include <bit>
#include <new>
#include <string>

namespace flowrun::hostcall {
namespace {

constexpr std::size_t kCellBytes = kCellWords * sizeof(Word);
constexpr std::size_t kAlignment = 128;  // of the GPU's reads across the bus

constexpr std::size_t aligned(std::size_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

struct Offsets {
  explicit Offsets(const ChannelSize& size)
      : stride{aligned(size.piece_bytes + kMaxSkew)},
        replies{requests + aligned(size.mailboxes * sizeof(Request))},
        stamps{replies + aligned(size.mailboxes * sizeof(Reply))},
        ring{stamps + size.ring_bytes / kCellBytes * sizeof(Word)},
        staging{ring + size.ring_bytes},
        end{staging + size.mailboxes * stride} {}

  std::size_t stride;
  std::size_t requests = aligned(sizeof(Control));
  std::size_t replies;
  std::size_t stamps;
  std::size_t ring;
  std::size_t staging;
  std::size_t end;
};

void require_power_of_two(const std::string& name, std::size_t value, std::size_t least,
                          std::size_t most) {
  if (std::has_single_bit(value) && value >= least && value <= most) return;
  throw std::invalid_argument{name + " is " + std::to_string(value) +
                              " but must be a power of two from " + std::to_string(least) + " to " +
                              std::to_string(most)};
}

// Fresh pages are zero and cost nothing until they are used.
std::shared_ptr<void> map_pages(std::size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc{};
  return {pages, [bytes](void* start) { munmap(start, bytes); }};
}

}  // namespace

std::size_t ChannelSize::mapped_bytes() const { return Offsets{*this}.end; }

void validate(const ChannelSize& size) {
  require_power_of_two("ring_bytes", size.ring_bytes, 1 << 16, kCellBytes << (kStampSizeBits - 1));
  require_power_of_two("mailboxes", size.mailboxes, 1, kMaxMailboxes);
  require_power_of_two("piece_bytes", size.piece_bytes, kMaxPathBytes + 1, 1 << 30);
}

Link lay_out(const ChannelSize& size, void* mapped, void* device) {
  const Offsets offsets{size};
  auto* base = static_cast<unsigned char*>(mapped);
  return {.state = static_cast<DeviceState*>(device),
          .control = static_cast<Control*>(mapped),
          .stamps = reinterpret_cast<Word*>(base + offsets.stamps),
          .ring = reinterpret_cast<Word*>(base + offsets.ring),
          .requests = reinterpret_cast<Request*>(base + offsets.requests),
          .replies = reinterpret_cast<Reply*>(base + offsets.replies),
          .staging = base + offsets.staging,
          .ring_cells = size.ring_bytes / kCellBytes,
          .mailboxes = size.mailboxes,
          .mailbox_bits = static_cast<Word>(std::countr_zero(size.mailboxes)),
          .piece_bytes = size.piece_bytes,
          .staging_stride = offsets.stride};
}

ChannelMemory allocate_on_host(const ChannelSize& size) {
  const auto mapped = map_pages(size.mapped_bytes());
  return {mapped, mapped.get(), map_pages(ChannelSize::device_bytes())};
}

}  // namespace flowrun::hostcall
