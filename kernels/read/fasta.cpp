// Each chunk's whole records are parsed where the chunk was read. Only the records that cross from
// one chunk to the next wait for their turn.
#include "kernels/read/fasta.hpp"

#include <fcntl.h>

#include <cstring>

#include "kernels/common/fasta_text.hpp"
#include "kernels/read/inputs.hpp"
#include "runtime/base/text.hpp"
#include "runtime/io/compress.hpp"
#include "runtime/io/decompress.hpp"
#include "runtime/io/file_source.hpp"
#include "runtime/plan/ragged.hpp"
#include "runtime/store/parallel_host_stage.hpp"

namespace flowrun {
namespace {

// Some whole records.
struct Parsed : ScannedFasta {
  std::shared_ptr<Lot> lot{};
};

// The text of the one record that has not ended with the last chunk. Past its first part it lies in
// a store, and once it is too long to be used it is only measured.
class OpenRecord {
 public:
  bool ends_line() const { return ends_line_; }
  const std::string& head() const { return head_; }
  // Of its sequence, or of the longest if others follow with no line end between. A record that is
  // all head is not measured.
  int64_t length() const { return length_; }

  void append(std::string_view text, const StoreSpace& space, int64_t longest) {
    if (text.empty()) return;
    ends_line_ = text.ends_with('\n');
    if (head_.size() < kHeadBytes) {
      const size_t taken = std::min(text.size(), kHeadBytes - head_.size());
      head_ += text.substr(0, taken);
      text.remove_prefix(taken);
      if (head_.size() < kHeadBytes) return;
      measure(std::string_view{head_}.substr(std::min(head_.find('>'), head_.size())));
      rest_ = std::make_unique<Store>();
      rest_->place_in(space);
      rest_->add_reader();
    }
    measure(text);
    if (length_ > longest) rest_.reset();
    if (rest_) rest_->append({reinterpret_cast<const u8*>(text.data()), text.size()});
  }

  // All of it, which lasts as long as this does.
  std::string_view text(const StoreSpace& space) {
    if (!rest_) return head_;
    const size_t size = head_.size() + rest_->extent().count;
    whole_ = space.allocate(static_cast<int64_t>(size));
    std::memcpy(whole_.get(), head_.data(), head_.size());
    rest_->read(0, {whole_.get() + head_.size(), size - head_.size()});
    rest_.reset();
    return {reinterpret_cast<const char*>(whole_.get()), size};
  }

 private:
  static constexpr size_t kHeadBytes = 256 * KiB;

  void measure(std::string_view text) {
    while (!text.empty()) {
      const size_t end = std::min(text.find(in_title_ ? '\n' : '>'), text.size());
      if (!in_title_)
        last_length_ += std::ranges::count_if(text.substr(0, end), [](u8 c) { return c > ' '; });
      length_ = std::max(length_, last_length_);
      if (end == text.size()) return;
      in_title_ = !in_title_;
      last_length_ = 0;
      text.remove_prefix(end);
    }
  }

  std::string head_;
  std::unique_ptr<Store> rest_;
  Memory whole_;
  int64_t length_ = 0;
  int64_t last_length_ = 0;
  bool in_title_ = true;
  bool ends_line_ = false;
};

class FastaParser final : public ParallelHostStage {
 public:
  FastaParser(std::string name, RecordUse use, std::shared_ptr<Bins> bins, bool is_cut)
      : name_{std::move(name)}, use_{std::move(use)}, bins_{std::move(bins)}, is_cut_{is_cut} {}

  void end(Store&) override {
    if (!is_cut_) close_record();
    bins_->flush();
  }

 private:
  Rest digest(int64_t offset, ConstBytes from) override {
    const std::string_view text{reinterpret_cast<const char*>(from.data()), from.size()};
    const size_t first = text.find("\n>") + 1;
    if (first == 0) {
      // A large file of another kind is refused now, rather than gathered as one record.
      const bool is_doubtful = offset == 0 && text[0] != '>' && text[0] != kByteOrderMark[0];
      return [this, text, start = is_doubtful ? parse(text) : Parsed{}](Store&) {
        if (!start.problem.empty()) add(start);
        gather(text);
      };
    }
    const size_t last = text.rfind("\n>") + 1;
    return [=, this, body = parse(text.substr(first, last - first))](Store&) {
      gather(text.substr(0, first));
      close_record();
      add(body);
      gather(text.substr(last));
    };
  }

  // `text` holds no start of a record, unless it begins with one.
  void gather(std::string_view text) {
    if (open_.ends_line() && text.starts_with('>')) close_record();
    open_.append(text, bins_->space(), use_.longest);
    if (open_.length() > kLongestRecord)
      throw JobError{{fmt::format("{}:{}:1", name_, line_)}, "this record is longer than 1 GiB"};
  }

  void close_record() {
    OpenRecord record = std::exchange(open_, {});
    if (record.length() <= use_.longest) return add(parse(record.text(bins_->space())));
    const std::string_view head = record.head();
    const Parsed title = parse(head.substr(0, head.find('\n', head.find('>'))));
    if (!title.problem.empty()) add(title);
    const std::vector<const BinItem*>& found = title.lot->items;
    use_.refuse(found.empty() ? "" : static_cast<const Record*>(found[0])->name(), record.length());
  }

  Parsed parse(std::string_view text) const {
    Parsed parsed{scan_fasta(text, use_, bins_->space())};
    parsed.lot = bins_->lot_of(parsed.records, parsed.memory, parsed.bytes);
    return parsed;
  }

  void add(const Parsed& parsed) {
    parsed.throw_any_problem(name_, line_);
    line_ += parsed.lines;
    parsed.lot->first_number = std::exchange(records_, records_ + std::ssize(parsed.lot->items));
    bins_->add(parsed.lot);
  }

  std::string name_;
  RecordUse use_;
  std::shared_ptr<Bins> bins_;
  bool is_cut_;  // by a trial, anywhere within its last record
  OpenRecord open_;
  int64_t line_ = 1;
  int64_t records_ = 0;
};

class Fasta final : public Ragged {
 public:
  Fasta(std::string path, bool is_cut) : path_{std::move(path)}, is_cut_{is_cut} {}

  const std::string& path() const override { return path_; }
  std::shared_ptr<SerialHostStage> parser(RecordUse use,
                                          std::shared_ptr<Bins> bins) const override {
    return std::make_shared<FastaParser>(path_ == "-" ? "standard input" : path_, std::move(use),
                                         std::move(bins), is_cut_);
  }

 private:
  std::string path_;
  bool is_cut_;
};

struct FastaInput {
  int64_t bytes;  // a guess, if there is a feed
  std::shared_ptr<Source> source{};
  std::shared_ptr<Feed> feed{};
};

FastaInput open_fasta(const Node& node, const std::string& path, bool is_pipe) {
  constexpr int64_t kGuessedPipeBytes = 64 * MiB;
  if (is_pipe) return {kGuessedPipeBytes, nullptr, decompressed(open_pipe(node, path))};
  node.lowering.read_paths.push_back(path);
  if (std::filesystem::is_directory(path)) throw InputError{fmt::format("'{}' is a folder", path)};
  const File file = File::open(path, O_RDONLY);
  const int64_t size = file.size();
  if (is_compressed(file)) return {2 * size, nullptr, decompressed(File::open(path, O_RDONLY))};
  return {size, std::make_shared<FileSource>(std::vector<FileSource::Part>{{path, 0, size}},
                                             node.job.settings.io)};
}

}  // namespace

bool has_fasta_extension(const std::string& path) {
  const std::filesystem::path name = lower_case(without_compression(path));
  return std::ranges::count(std::array{".fa", ".fasta", ".faa", ".fna", ".fas"}, name.extension()) >
         0;
}

Stream read_fasta(const Node& node, const std::string& path, bool is_pipe) {
  for (const char* key : {"dataset", "signed", "stack", "normalize", "count", "dtype", "frame",
                          "endian", "offset", "frame_header", "tail", "meta"}) {
    if (node.args.has(key)) node.args[key].refuse("doesn't apply to FASTA");
  }
  const FastaInput& input = node.once([&] { return open_fasta(node, path, is_pipe); });
  Builder& graph = node.graph;
  const auto cut = [most = node.job.settings.record_bytes](Extent read) {
    return read.count < most ? read : Extent{most, true};
  };
  Stream bytes =
      input.feed
          ? graph.feed(input.feed, DType::uint8, false, cut, input.bytes)
          : graph.source(input.source,
                         {DType::uint8, {}, graph.lengths().fixed(cut({input.bytes, true}).count)});
  bytes.ragged = std::make_shared<Fasta>(path, node.job.settings.record_bytes != kNoLimit);
  return bytes;
}

}  // namespace flowrun
