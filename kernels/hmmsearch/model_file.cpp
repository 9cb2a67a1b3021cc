#include "kernels/hmmsearch/model_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/task_arena.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <flowrun/errors.hpp>

#include "runtime/base/text.hpp"
#include "runtime/io/decompress.hpp"

namespace flowrun::hmm {
namespace {

// Holds the bytes of a file that have been read and not yet taken.
class Cutter {
 public:
  Cutter(std::shared_ptr<Feed> feed, const Stopping& stopping)
      : feed_{std::move(feed)}, stopping_{stopping} {
    read_more();
  }

  std::string_view held() const { return std::string_view{buffer_}.substr(taken_); }

  // It is empty at the end.
  std::string take_piece(const ModelSyntax& syntax) {
    // No model is this long, so a file with no end of one in sight is refused as it stands.
    constexpr size_t kLongestPiece = 128 * MiB;
    size_t size = 0;
    while ((size = syntax.first_piece(held())) == 0 && held().size() < kLongestPiece &&
           read_more()) {
    }
    std::string piece{held().substr(0, size > 0 ? size : buffer_.npos)};
    taken_ += piece.size();
    return piece;
  }

 private:
  // At least doubles what is held, so a long model isn't searched for its end too often.
  bool read_more() {
    constexpr size_t kLeastBytes = 256 * KiB;
    buffer_.erase(0, std::exchange(taken_, 0));
    const size_t before = buffer_.size();
    size_t size = before;
    buffer_.resize(size + std::max(size, kLeastBytes));
    while (!has_ended_ && size < buffer_.size()) {
      const size_t count =
          feed_->read({reinterpret_cast<u8*>(&buffer_[size]), buffer_.size() - size}, stopping_);
      has_ended_ = count == 0;
      size += count;
    }
    buffer_.resize(size);
    return size > before;
  }

  std::shared_ptr<Feed> feed_;
  const Stopping& stopping_;
  std::string buffer_;
  size_t taken_ = 0;
  bool has_ended_ = false;
};

struct TextPiece {
  std::string bytes;
  int64_t lines = 0;
  std::optional<std::vector<Model>> models{};  // none if it has an error
};

}  // namespace

std::string pressed_or_own(const std::string& path) {
  namespace fs = std::filesystem;
  std::string pressed = path + ".h3m";
  std::error_code absent;
  if (path == "-" || !fs::is_regular_file(pressed, absent)) return path;
  const bool is_stale = fs::is_regular_file(path, absent) && fs::file_size(path, absent) > 0 &&
                        fs::last_write_time(path, absent) > fs::last_write_time(pressed, absent);
  return is_stale ? path : pressed;
}

void read_models(const std::string& path, const std::optional<QueryScoring>& scoring,
                 const Stopping& stopping, const std::function<void(Model)>& add) {
  if (std::filesystem::is_directory(path)) throw InputError{fmt::format("'{}' is a folder", path)};
  File file = path == "-" ? File{dup(STDIN_FILENO), "standard input"}
                          : File::open(path, O_RDONLY | O_NONBLOCK);
  const std::string name = file.name();
  Cutter cutter{decompressed(std::move(file)), stopping};
  const ModelSyntax syntax = scoring                            ? query_sequences(*scoring)
                             : is_binary_profile(cutter.held()) ? binary_profiles()
                                                                : text_profiles();
  const auto cut = [&](tbb::flow_control& control) {
    if (stopping && stopping()) throw Cancelled{};
    TextPiece piece{cutter.take_piece(syntax)};
    if (piece.bytes.empty()) control.stop();
    return piece;
  };
  const auto parse = [&](TextPiece piece) {
    piece.lines = syntax.has_lines ? std::ranges::count(piece.bytes, '\n') : 0;
    try {
      piece.models = syntax.parse(piece.bytes, name, 0);
    } catch (const InputError&) {
      piece.models.reset();
    }
    return piece;
  };
  int64_t lines = 0;
  bool is_empty = true;
  const auto keep = [&](TextPiece piece) {
    // This throws the error again, now that its line is known.
    if (!piece.models) piece.models = syntax.parse(piece.bytes, name, lines);
    for (Model& model : *piece.models) {
      model.line += lines;
      add(std::move(model));
      is_empty = false;
    }
    lines += piece.lines;
  };
  using Mode = tbb::filter_mode;
  tbb::parallel_pipeline(4 * static_cast<size_t>(tbb::this_task_arena::max_concurrency()),
                         tbb::make_filter<void, TextPiece>(Mode::serial_in_order, cut) &
                             tbb::make_filter<TextPiece, TextPiece>(Mode::parallel, parse) &
                             tbb::make_filter<TextPiece, void>(Mode::serial_in_order, keep));
  if (is_empty)
    throw InputError{fmt::format("'{}' holds no {}", name, scoring ? "sequences" : "models")};
}

}  // namespace flowrun::hmm
