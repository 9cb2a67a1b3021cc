// Standard input, FIFOs and devices, which are read once from start to end.
#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "kernels/read/layout.hpp"
#include "runtime/io/file_source.hpp"

namespace flowrun {
namespace {

// Passes on the frames' bytes alone, and checks how the input starts and ends.
class FrameFeed final : public Feed {
 public:
  FrameFeed(File file, const Node& node)
      : name_{file.name()},
        pipe_{std::move(file)},
        at_{node.args["path"].item().at},
        tail_{tail_of(node.args)} {
    blame([&] {
      layout_ = layout_of(node.args, node.args["path"].list()[0].text(),
                          [&](size_t count) { return header_bytes(count, node.opened.stopping); });
    });
    skip_ = layout_.frames ? 0 : layout_.offset;
    if (node.args.has("count"))
      wanted_ = times(node.args["count"].integer(0), elements(layout_.frame));
  }

  const InputLayout& layout() const { return layout_; }
  std::optional<int64_t> wanted() const { return wanted_; }

  size_t read(Bytes to, const Stopping& stopping) override {
    const int64_t limit = wanted_ ? bytes_of(layout_.dtype, *wanted_) : 8 * kMaxElements;
    size_t kept = 0;
    while (kept == 0 && passed_ < limit) {
      const size_t count = pipe_.read(to, stopping);
      if (count == 0) return blame([&] { check_end(); }), 0;
      if (start_.size() < kSignatureBytes)
        start_.append(reinterpret_cast<char*>(to.data()), std::min(count, kSignatureBytes));
      if (arrived_ <= std::ssize(start_)) blame([&] { refuse_container(layout_, start_); });
      kept = std::min<int64_t>(strip(to.first(count)), limit - passed_);
    }
    passed_ += static_cast<int64_t>(kept);
    return kept;
  }

 private:
  static constexpr size_t kSignatureBytes = 16;

  void blame(const std::function<void()>& action) const {
    try {
      action();
    } catch (const JobError&) {
      throw;
    } catch (const InputError& error) {
      throw JobError{at_, fmt::format("can't read {}: {}", name_, error.what())};
    }
  }

  std::string header_bytes(size_t count, const Stopping& stopping) {
    std::string bytes(count, '\0');
    for (size_t done = 0; done < count;) {
      const size_t more = pipe_.read({reinterpret_cast<u8*>(&bytes[done]), count - done}, stopping);
      if (more == 0) throw InputError{"it is empty or truncated: it ends within its header"};
      done += more;
    }
    return bytes;
  }

  // Moves the frames' bytes to the front, and returns how many there are.
  int64_t strip(Bytes bytes) {
    const int64_t record = layout_.frame_header > 0 ? layout_.record_bits() / 8 : 8 * kMaxElements;
    int64_t kept = 0;
    for (int64_t at = 0; at < std::ssize(bytes);) {
      const int64_t within = arrived_ < skip_ ? arrived_ - skip_ : (arrived_ - skip_) % record;
      const bool is_data = within >= layout_.frame_header;
      const int64_t size =
          std::min(std::ssize(bytes) - at, (is_data ? record : layout_.frame_header) - within);
      if (is_data && kept != at) std::memmove(&bytes[kept], &bytes[at], size);
      kept += is_data ? size : 0;
      at += size;
      arrived_ += size;
    }
    return kept;
  }

  void check_end() const {
    if (arrived_ < skip_)
      throw InputError{
          fmt::format("it has only {} bytes, which is less than the offset", arrived_)};
    const int64_t count = elements_in(layout_, arrived_ - skip_, tail_);
    if (wanted_ && round_up(count, elements(layout_.frame)) < *wanted_) {
      throw InputError{fmt::format("it has only {} frames, which is less than the count",
                                   count / elements(layout_.frame))};
    }
  }

  std::string name_;
  PipeFeed pipe_;
  Location at_;
  Tail tail_;
  InputLayout layout_{};
  std::optional<int64_t> wanted_;  // elements
  std::string start_;
  int64_t skip_ = 0;
  int64_t arrived_ = 0;
  int64_t passed_ = 0;
};

}  // namespace

File open_pipe(const Node& node, const std::string& path) {
  if (std::ranges::count(node.opened.read_paths, path) > 0) {
    throw InputError{fmt::format(
        "the pipe '{}' is read twice; name one read and use it as the input of several nodes",
        path)};
  }
  node.opened.read_paths.push_back(path);
  return path == "-" ? File{dup(STDIN_FILENO), "standard input"}
                     : File::open(path, O_RDONLY | O_NONBLOCK);
}

Stream read_pipe(const Node& node, const std::string& path) {
  if (node.args["stack"].flag()) node.args["stack"].refuse("a pipe can't be stacked");
  const auto& feed =
      node.once([&] { return std::make_shared<FrameFeed>(open_pipe(node, path), node); });
  const InputLayout& layout = feed->layout();
  const Tail tail = tail_of(node.args);
  const int64_t frame_size = elements(layout.frame);
  const auto whole_elements = [=, dtype = layout.dtype,
                               wanted = feed->wanted().value_or(4 * kMaxElements)](Extent bytes) {
    const int64_t count = std::min(wanted, 8 * bytes.count / info(dtype).bits);
    const bool pads = tail == Tail::pad && bytes.final && count % frame_size >= per_byte(dtype);
    return Extent{pads ? count : round_down(count, frame_size), bytes.final};
  };
  const Stream flat = node.graph.feed(feed, layout.dtype, layout.swapped, whole_elements);
  return regrouped(node.graph, flat, layout.frame, tail == Tail::pad ? Tail::pad : Tail::error);
}

}  // namespace flowrun
