#include "kernels/common/fasta_text.hpp"

#include <cstring>

#include "kernels/common/letters.hpp"

namespace flowrun {
namespace {

constexpr std::string_view kBlanks = " \t\r";

class Scanner {
 public:
  Scanner(std::string_view text, const RecordUse& use, const StoreSpace& space)
      : text_{text}, use_{use} {
    if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
    int64_t most = 0;
    for (size_t at = text.find('>'); at != text.npos; at = text.find('>', at + 1)) ++most;
    parsed_.bytes = most * int64_t{sizeof(Record)} + std::ssize(text);
    parsed_.memory = space.allocate(parsed_.bytes);
    records_ = reinterpret_cast<Record*>(parsed_.memory.get());
    out_ = reinterpret_cast<u8*>(records_ + most);
  }

  ScannedFasta parse() && {
    for (; at_ < text_.size() && (text_[at_] == '\n' || is_blank()); ++at_)
      parsed_.lines += text_[at_] == '\n' ? 1 : 0;
    if (at_ < text_.size() && !starts_record()) {
      fail(text_.substr(at_).starts_with("HMMER")
               ? "this is a profile file, not FASTA; are the arguments swapped?"
               : "this isn't FASTA: a record must start with '>'");
    }
    size_t count = 0;
    while (at_ < text_.size() && parsed_.problem.empty()) {
      Record& record = *new (records_ + count) Record;
      record.number = static_cast<int64_t>(count++);
      read_title(record);
      if (parsed_.problem.empty()) read_sequence(record);
      use_.describe(record);
    }
    parsed_.records = {records_, count};
    return std::move(parsed_);
  }

 private:
  bool is_blank() const { return kBlanks.find(text_[at_]) != kBlanks.npos; }
  bool starts_record() const { return text_[at_] == '>'; }

  void fail(std::string problem) {
    parsed_.problem = std::move(problem);
    parsed_.column = static_cast<int64_t>(at_ - text_.substr(0, at_).rfind('\n'));
  }

  void read_title(Record& record) {
    const size_t end = std::min(text_.find('\n', at_), text_.size());
    std::string_view title = text_.substr(at_ + 1, end - at_ - 1);
    title.remove_prefix(std::min(title.find_first_not_of(kBlanks), title.size()));
    if (title.empty()) return fail("this record has no name");
    if (title.ends_with('\r')) title.remove_suffix(1);
    if (title.substr(0, title.find_last_not_of('\r')).find('\r') != title.npos)
      return fail("this title holds a CR; end lines with LF or CRLF, not CR alone");
    record.title = {static_cast<char*>(std::memcpy(out_, title.data(), title.size())),
                    title.size()};
    out_ += title.size();
    at_ = end;
  }

  void read_sequence(Record& record) {
    const auto* text = reinterpret_cast<const u8*>(text_.data());
    const u8* first = out_;
    for (;; ++at_) {
      const u8* in = text + at_;
      parsed_.lines += copy_letters(in, text + text_.size(), out_);
      at_ = in - text;
      if (at_ == text_.size() || starts_record()) break;
      if (is_blank()) continue;
      const size_t mark = use_.marks.find(text_[at_]);
      if (mark == use_.marks.npos) {
        const std::string shown = std::isprint(*in) != 0 ? fmt::format("'{}'", text_[at_])
                                                         : fmt::format("the byte {:#04x}", *in);
        return fail(fmt::format("{} can't be part of a sequence, in the record '{}'", shown,
                                record.name()));
      }
      *out_++ = use_.marks_become[mark];
    }
    record.bytes = {first, out_};
    const int64_t length = std::ssize(record.bytes);
    if (length > kLongestRecord) return fail("the record before this is longer than 1 GiB");
    if (length > use_.longest) use_.refuse(record.name(), length);
  }

  std::string_view text_;
  const RecordUse& use_;
  size_t at_ = 0;
  ScannedFasta parsed_;
  Record* records_;
  u8* out_;
};

}  // namespace

void ScannedFasta::throw_any_problem(const std::string& file, int64_t first_line) const {
  if (problem.empty()) return;
  throw JobError{{fmt::format("{}:{}:{}", file, first_line + lines, column)}, problem};
}

ScannedFasta scan_fasta(std::string_view text, const RecordUse& use, const StoreSpace& space) {
  return Scanner{text, use, space}.parse();
}

}  // namespace flowrun
