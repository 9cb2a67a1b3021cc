// Standard input, FIFOs, devices and compressed files, which are read once from start to end.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>

#include "kernels/common/allowance.hpp"
#include "kernels/read/inputs.hpp"
#include "kernels/read/sign.hpp"
#include "runtime/io/compress.hpp"
#include "runtime/io/decompress.hpp"
#include "runtime/io/formats/signatures.hpp"
#include "runtime/io/paths.hpp"
#include "runtime/io/whole_units.hpp"
#include "runtime/io/zstd_frames.hpp"

namespace flowrun {
namespace {

constexpr int64_t kEndless = 8 * kMaxElements;

// An input's bytes, unwrapped if its name says so.
class Unwrapped {
 public:
  Unwrapped(File file, const std::string& path, Field key, const Decoders& decoders = {})
      : key_{std::move(key)} {
    if (compression_of(path) == Compression::none) {
      feed_ = std::make_shared<PipeFeed>(std::move(file));
    } else if (is_pipe(path) || is_compressed(File::open(path, O_RDONLY))) {
      feed_ = decompressed(std::move(file), decoders);
    } else {
      throw InputError{fmt::format("can't read '{}': it is neither gzip nor zstd data", path)};
    }
  }

  Unwrapped(std::shared_ptr<Feed> feed, Field key) : key_{std::move(key)}, feed_{std::move(feed)} {}

  size_t read(Bytes to, const Stopping& stopping) {
    if (put_back_.empty()) return key_.blame([&] { return feed_->read(to, stopping); });
    const size_t count = put_back_.copy(reinterpret_cast<char*>(to.data()), to.size());
    put_back_.erase(0, count);
    return count;
  }

  std::string up_to(size_t count, const Stopping& stopping) {
    std::string bytes(count, '\0');
    size_t done = 0;
    for (size_t more = 1; more > 0 && done < count; done += more)
      more = read({reinterpret_cast<u8*>(&bytes[done]), count - done}, stopping);
    bytes.resize(done);
    return bytes;
  }

  std::string header_bytes(size_t count, const Stopping& stopping) {
    std::string bytes = up_to(count, stopping);
    if (bytes.size() < count) throw EndOfInput{};
    return bytes;
  }

  std::string peek(size_t count, const Stopping& stopping) {
    std::string bytes = up_to(count, stopping);
    put_back_.insert(0, bytes);
    return bytes;
  }

 private:
  Field key_;
  std::shared_ptr<Feed> feed_;
  std::string put_back_;
};

Examined examine(const Args& args, const Format& format, const std::string& path, Unwrapped& input,
                 const Stopping& stopping) {
  if (!format.can_be_streamed()) refuse_stream(format.name);
  int64_t offset = 0;
  const NextBytes next = [&](size_t count) {
    offset += static_cast<int64_t>(count);
    return input.header_bytes(count, stopping);
  };
  Examined examined{path, {}, std::nullopt};
  InputLayout& layout = examined.layout;
  if (format.is_sequential()) {
    layout = layout_of(args, format, next, is_pipe(path));
  } else {
    FoundArray found = format.find_in_stream(next, dataset_of(args));
    layout = layout_of(found.header);
    layout.offset = offset;
    examined.cf_attributes = std::move(found.cf_attributes);
  }
  settle_sign(args, layout, [&](size_t count) { return input.peek(count, stopping); });
  if (layout.fortran_order) refuse_stream("an array in Fortran order");
  if (layout.encoded) refuse_stream("sound in this encoding");
  if (layout.frames) examined.elements = *layout.frames * elements(layout.frame);
  return examined;
}

Examined examine(const Args& args, const std::string& path, Unwrapped& input,
                 const Stopping& stopping) {
  return reading(path,
                 [&] { return examine(args, format_of_input(args, path), path, input, stopping); });
}

// Passes on one input's frames alone, and checks how it starts and ends.
class Frames {
 public:
  // `skip` is what is left of the input's offset. `stored` is its type, before it is unpacked.
  Frames(Unwrapped input, const Examined& examined, DType stored, int64_t skip, Tail tail)
      : input_{std::move(input)},
        layout_{examined.layout},
        convert_{examined.convert},
        value_bytes_{bytes_of(layout_.dtype, 1)},
        skip_{skip},
        tail_{tail} {
    if (convert_) layout_.dtype = stored;
  }

  size_t read(Bytes to, const Stopping& stopping) {
    if (!convert_) return read_stored(to, stopping);
    while (unread_.empty()) {
      std::array<u8, 32 * KiB> stored;
      const size_t count = read_stored(stored, stopping);
      if (count == 0) return 0;
      values_.clear();
      const int64_t item_bytes = bytes_of(layout_.dtype, 1);
      items_.add({stored.data(), count}, item_bytes, [&](ConstBytes items) {
        const size_t before = values_.size();
        values_.resize(before + items.size() / item_bytes * value_bytes_);
        convert_(items.data(), std::ssize(items) / item_bytes, &values_[before]);
      });
      unread_ = values_;
    }
    const size_t count = std::min(to.size(), unread_.size());
    std::copy_n(std::exchange(unread_, unread_.subspan(count)).begin(), count, to.begin());
    return count;
  }

  // Throws unless the input may end here.
  int64_t elements_so_far() const {
    if (arrived_ < skip_)
      throw InputError{
          fmt::format("it has only {} bytes, which is less than the offset", arrived_)};
    return elements_in(layout_, arrived_ - skip_, tail_);
  }

 private:
  size_t read_stored(Bytes to, const Stopping& stopping) {
    const int64_t stated = layout_.frames ? layout_.stated_bytes() : kEndless;
    int64_t kept = 0;
    while (kept == 0) {
      const size_t count = input_.read(to, stopping);
      if (count == 0) break;
      if (start_.size() < kSignatureBytes) {
        start_.append(reinterpret_cast<char*>(to.data()), std::min(count, kSignatureBytes));
        refuse_container(layout_, start_);
      }
      const int64_t stripped = strip(to.first(count));
      kept = std::min(stripped, stated - passed_);
      if (stripped > kept) read_trailer(to.subspan(kept, stripped - kept), stopping);
    }
    passed_ += kept;
    return kept;
  }

  // Reads to the input's end, or throws. `start` is what has arrived after the stated length.
  void read_trailer(ConstBytes start, const Stopping& stopping) {
    const BytesUpTo rest = [&](size_t count) {
      std::string bytes{reinterpret_cast<const char*>(start.data()), std::min(count, start.size())};
      start = start.subspan(bytes.size());
      const std::string more = input_.up_to(count - bytes.size(), stopping);
      arrived_ += std::ssize(more);
      return bytes + more;
    };
    if (!layout_.is_trailer || !layout_.is_trailer(rest)) elements_so_far();
    while (!rest(64 * KiB).empty()) {
    }
    arrived_ = skip_ + layout_.stated_bytes();
  }

  // Moves the frames' bytes to the front, and returns how many there are.
  int64_t strip(Bytes bytes) {
    const int64_t record = layout_.frame_header > 0 ? layout_.record_bits() / 8 : kEndless;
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

  Unwrapped input_;
  InputLayout layout_;  // of what is stored
  StoredPart::Convert convert_;
  int64_t value_bytes_;
  WholeUnits items_;
  std::vector<u8> values_;
  ConstBytes unread_;  // of those
  int64_t skip_;
  Tail tail_;
  std::string start_;
  int64_t arrived_ = 0;
  int64_t passed_ = 0;
};

// More than a few would wait for the one that passes their bytes on.
int decoding_threads(const Node& node, const std::string& path) {
  constexpr int kMost = 8;
  if (compression_of(path) != Compression::zstd || File::open(path, O_RDONLY).size() < MiB)
    return 1;
  const Allowance allowance = allowance_in(node);
  int threads = std::min(allowance.threads, kMost);
  while (threads > 1 && ZstdFrames::memory_for(threads) > allowance.memory) --threads;
  return threads;
}

// The frames of a pipe, or of several files in turn, up to the node's `count`.
class FrameFeed final : public Feed {
 public:
  FrameFeed(const Node& node, const std::vector<std::string>& paths)
      : key_{node.args["path"]}, tail_{tail_of(node.args)} {
    if (paths.size() > 1) std::ranges::for_each(paths, refuse_pipe_in_list);
    std::optional<Unwrapped> pipe;
    if (is_pipe(paths[0])) {
      pipe.emplace(open_pipe(node, paths[0]), paths[0], key_);
      inputs_ = {examine(node.args, paths[0], *pipe, node.lowering.stopping)};
    } else {
      std::ranges::copy(paths, std::back_inserter(node.lowering.read_paths));
      for (const std::string& path : paths) inputs_.push_back(examine_in_order(node.args, path));
      decoders_ = {decoding_threads(node, paths[0]), this_arena()};
    }
    for (const Examined& input : inputs_) stored_types_.push_back(input.layout.dtype);
    if (node.args["unpack"].flag()) unpack(inputs_);
    if (pipe) start(*std::move(pipe), inputs_[0].layout.is_raw ? inputs_[0].layout.offset : 0);
    layout_ = joined_layout(node.args, inputs_);
    if (node.args.has("count"))
      wanted_ = times(node.args["count"].integer(0), elements(layout_.frame));
  }

  const InputLayout& layout() const { return layout_; }
  int64_t memory() const {
    return decoders_.threads > 1 ? ZstdFrames::memory_for(decoders_.threads) : 0;
  }

  // The most elements there can be. The last byte of packed data may have room for more.
  int64_t most_elements() const { return std::min<int64_t>(wanted_.value_or(kEndless), stated_); }

  int64_t guessed_bytes() const {
    constexpr int64_t kUsualRatio = 2;
    int64_t bytes = 0;
    for (const Examined& input : inputs_) {
      bytes += input.elements        ? bytes_of(layout_.dtype, *input.elements)
               : is_pipe(input.path) ? Builder::kGuessedPipeBytes
                                     : kUsualRatio * File::open(input.path, O_RDONLY).size();
    }
    return std::min(bytes, kMaxElements / 8);
  }

  size_t read(Bytes to, const Stopping& stopping) override {
    const int64_t limit = wanted_ ? bytes_of(layout_.dtype, *wanted_) : kEndless;
    while (passed_ < limit && next_ < inputs_.size()) {
      const Examined& input = inputs_[next_];
      if (!frames_) start(open(input), input.layout.offset);
      const auto count = static_cast<int64_t>(key_.blame(
          [&] { return reading(input.path, [&] { return frames_->read(to, stopping); }); }));
      const int64_t kept = std::min(count, limit - passed_);
      passed_ += kept;
      if (kept > 0) return kept;
      key_.blame([&] { finish(input); });
    }
    return 0;
  }

 private:
  Unwrapped open(const Examined& input) const {
    if (input.open_member) return {input.open_member(), key_};
    return {File::open(input.path, O_RDONLY), input.path, key_, decoders_};
  }

  void start(Unwrapped bytes, int64_t skip) {
    const Examined& input = inputs_[next_];
    frames_.emplace(std::move(bytes), input, stored_types_[next_], skip, tail_);
    if (next_ + 1 == inputs_.size() && input.elements) stated_ = finished_ + *input.elements;
  }

  void finish(const Examined& input) {
    finished_ += reading(input.path, [&] { return frames_->elements_so_far(); });
    frames_.reset();
    const int64_t frame_size = elements(layout_.frame);
    if (++next_ < inputs_.size()) {
      if (finished_ % frame_size != 0 || 8 * passed_ != finished_ * info(layout_.dtype).bits)
        refuse_ragged_end(input.path);
    } else if (wanted_ && round_up(finished_, frame_size) < *wanted_) {
      throw InputError{fmt::format("the input has only {} frames, which is less than the count",
                                   finished_ / frame_size)};
    }
  }

  Field key_;
  Tail tail_;
  std::vector<Examined> inputs_;
  std::vector<DType> stored_types_;
  Decoders decoders_;
  InputLayout layout_{};
  std::optional<int64_t> wanted_;  // elements
  std::atomic<int64_t> stated_ = kEndless;
  size_t next_ = 0;
  std::optional<Frames> frames_;
  int64_t finished_ = 0;  // elements of the inputs before the next
  int64_t passed_ = 0;
};

}  // namespace

bool is_pipe(const std::string& path) {
  std::error_code absent;
  const std::filesystem::file_status status = std::filesystem::status(path, absent);
  return path == "-" || is_fifo(status) || is_character_file(status) || is_socket(status);
}

void refuse_pipe_in_list(const std::string& path) {
  if (is_pipe(path)) throw InputError{"a pipe can't be one of several inputs"};
}

File open_pipe(const Node& node, const std::string& path) {
  if (std::ranges::count(node.lowering.read_paths, path, &InputFile::path) > 0) {
    throw InputError{fmt::format(
        "the pipe '{}' is read twice; name one read and use it as the input of several nodes",
        path)};
  }
  if (is_stream(path)) require_single_run(node.job.settings, "a pipe can be read only once");
  node.lowering.read_paths.push_back(path);
  return path == "-" ? File{dup(STDIN_FILENO), "standard input"}
                     : File::open(path, O_RDONLY | O_NONBLOCK);
}

Examined examine_in_order(const Args& args, const std::string& path) {
  if (archive_format(args, path) == nullptr) {
    Unwrapped input{File::open(path, O_RDONLY), path, args["path"]};
    return examine(args, path, input, {});
  }
  return reading(path, [&] {
    const OpenFeed open = format_of_input(args, path).member(path, dataset_of(args));
    Unwrapped input{open(), args["path"]};
    Examined examined = examine(args, format_named("npy"), path, input, {});
    examined.open_member = open;
    return examined;
  });
}

Stored read_in_order(const Node& node, const std::vector<std::string>& paths) {
  if (node.args["stack"].flag() && is_pipe(paths[0]))
    node.args["stack"].refuse("a pipe can't be stacked");
  const auto& feed = node.once([&] { return std::make_shared<FrameFeed>(node, paths); });
  node.graph.reserve_host(feed->memory() + bytes_to_list(paths));
  const InputLayout& layout = feed->layout();
  const Tail tail = tail_of(node.args);
  const int64_t frame_size = elements(layout.frame);
  const auto whole_elements = [=, dtype = layout.dtype](Extent bytes) {
    const int64_t count = std::min(feed->most_elements(), 8 * bytes.count / info(dtype).bits);
    const bool pads = tail == Tail::pad && bytes.final && count % frame_size >= per_byte(dtype);
    return Extent{pads ? count : round_down(count, frame_size), bytes.final};
  };
  return {
      node.graph.feed(feed, layout.dtype, layout.swapped, whole_elements, feed->guessed_bytes()),
      layout, tail == Tail::pad ? Tail::pad : Tail::error};
}

}  // namespace flowrun
