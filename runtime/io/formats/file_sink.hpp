#pragma once

#include "runtime/io/formats/format.hpp"

namespace flowrun {

// What every format's sink does with its file.
class FileSink : public Sink, FileWriter {
 public:
  explicit FileSink(OutputFile file) : file_{std::move(file)} {}

  Roles roles() override {
    return {.order = file_.is_seekable() ? Order::in_order : Order::own_thread, .file = this};
  }
  std::string replaces() const override { return file_.replaces(); }
  void open(const Stopping& stopping) override { file_.open(stopping); }
  void archive(Archive& archive) override { file_.archive(archive); }
  void persist() override { file_.persist(); }
  void sync() override { file_.sync(); }
  void commit() override { file_.commit(); }

 protected:
  OutputFile file_;
};

// The array's bytes after a header, written in any order where the file allows.
class BinarySink final : public FileSink, DiskWriter, Shareable {
 public:
  // Makes the header for some frames. Its size is a multiple of `alignment`, whatever the frames.
  using MakeHeader = std::function<std::string(int64_t frames, int64_t alignment)>;
  // Appends what follows so many bytes of data, which start at `start`.
  using Append = std::function<void(std::string_view)>;
  using MakeTrailer = std::function<void(int64_t bytes, int64_t start, const Append&)>;

  BinarySink(OutputFile file, ArrayInfo array, IoMode mode, MakeHeader header = {},
             MakeTrailer trailer = {});

  Roles roles() override;
  void open(const Stopping& stopping) override;
  bool share(Ranks& ranks) override;
  void put(int64_t offset, ConstBytes from) override;
  int64_t page_offset(int64_t offset) const override;
  void put_later(Disk& disk, int64_t offset, ConstBytes from, Done done) override;
  bool can_resume() const override { return file_.is_seekable(); }
  void archive(Archive& archive) override {
    FileSink::archive(archive);
    archive(bytes_);
  }
  void end(int64_t bytes) override { bytes_ = bytes; }
  void sync() override;

 private:
  std::string header(int64_t frames) const;
  bool rewrites_header() const;
  void publish(int64_t frames);

  ArrayInfo array_;
  MakeHeader make_header_;
  MakeTrailer make_trailer_;
  int64_t bytes_;
  bool direct_;
  int64_t start_;
};

template <class T>
std::shared_ptr<Sink> make_simple_sink(OutputFile file, const ArrayInfo& array, IoMode) {
  return std::make_shared<T>(std::move(file), array);
}

// Throws if a header that holds the length couldn't be written.
void require_length(const OutputFile& file, const ArrayInfo& array);
// Throws if it is live, for a format that is valid only with its trailer.
void require_whole(const OutputFile& file, std::string_view format);

}  // namespace flowrun
