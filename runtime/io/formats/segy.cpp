// SEG-Y up to revision 2.1: a text, a binary header, more texts, and traces that each have a
// header.
#include <fcntl.h>

#include <array>
#include <cmath>

#include "runtime/io/formats/bytes.hpp"
#include "runtime/io/formats/format.hpp"

namespace flowrun {
namespace {

constexpr int64_t kTextBytes = 3200;
constexpr int64_t kBinaryBytes = 400;
constexpr int64_t kTraceHeaderBytes = 240;

struct SampleFormat {
  int number;
  DType dtype;
  SampleCode code = SampleCode::plain;
};

constexpr SampleFormat kFormats[]{{1, DType::int32, SampleCode::ibm_float},
                                  {2, DType::int32},
                                  {3, DType::int16},
                                  {5, DType::float32},
                                  {6, DType::float64},
                                  {7, DType::uint8, SampleCode::int24},
                                  {8, DType::int8},
                                  {9, DType::int64},
                                  {10, DType::uint32},
                                  {11, DType::uint16},
                                  {12, DType::uint64},
                                  {15, DType::uint8, SampleCode::uint24},
                                  {16, DType::uint8}};

// A header's numbers, by the bytes that the standard gives for them.
struct Fields {
  template <class T>
  T at(size_t byte) const {
    return from_bytes<T>(std::string_view{bytes}.substr(byte - 1), is_big_endian);
  }

  std::string bytes;
  bool is_big_endian;
};

// It is "((SEG: EndText))" in ASCII or EBCDIC, in any case and with any blanks.
bool is_last_text(std::string text) {
  std::erase_if(text, [](char c) { return c == ' ' || c == '\x40'; });
  const auto starts = [&](std::string_view stanza, int case_bit) {
    return text.size() >= stanza.size() &&
           std::equal(stanza.begin(), stanza.end(), text.begin(),
                      [&](char a, char b) { return (a | case_bit) == (b | case_bit); });
  };
  return starts("((SEG:EndText))", 0x20) ||
         starts("\x4d\x4d\xe2\xc5\xc7\x7a\xc5\x95\x84\xe3\x85\xa7\xa3\x5d\x5d", 0x40);
}

// All that precedes the traces.
class Survey {
 public:
  explicit Survey(const NextBytes& next) : fields_{next(kTextBytes + kBinaryBytes), true} {
    fields_.is_big_endian = fields_.at<u16>(3225) < 256;
    if (fields_.at<u32>(3297) == 0x02010403)
      throw InputError{"its bytes are swapped in pairs, which flowrun doesn't read"};
    // Earlier revisions leave most of the header to any use.
    is_revision_2_ =
        fields_.at<u8>(3501) == 2 || (!fields_.is_big_endian && fields_.at<u16>(3501) == 0x200);
    describe_samples();
    skip_texts(next);
  }

  const Header& header() const { return header_; }
  int64_t start() const { return start_; }
  int64_t trace_bytes() const {
    return header_.frame_header +
           bytes_of(header_.dtype, elements(std::span{header_.shape}.subspan(1)));
  }
  // None if it doesn't say.
  int64_t stated_traces() const { return is_revision_2_ ? bounded(fields_.at<u64>(3513)) : 0; }
  int64_t trailer_texts() const { return is_revision_2_ ? fields_.at<i32>(3529) : 0; }

  // The first trace gives the delay, and the interval if the binary header lacks that.
  void describe_time(const std::string& trace_header) {
    const Fields trace{trace_header, fields_.is_big_endian};
    const double exact = is_revision_2_ ? fields_.at<f64>(3273) : 0;
    const auto given = std::array<double, 3>{exact, static_cast<double>(fields_.at<i16>(3217)),
                                             static_cast<double>(trace.at<i16>(117))};
    const auto* microseconds =
        std::ranges::find_if(given, [](double one) { return std::isfinite(one) && one > 0; });
    if (microseconds == given.end()) return;
    const double scalar = trace.at<i16>(215);
    const double delay = trace.at<i16>(109) * (scalar > 0 ? scalar : scalar < 0 ? -1 / scalar : 1);
    header_.meta.set_axis(1, {Scale::Unit::seconds, delay / 1e3, *microseconds, 1e6});
    header_.meta.facts["sample_interval"] = *microseconds / 1e6;
  }

  // Many files leave the traces' own counts stale or unset, which the first one then shows.
  void require_one_length(const std::string& first, const std::string& other) const {
    const auto count = [&](const std::string& trace) {
      return Fields{trace, fields_.is_big_endian}.at<u16>(115);
    };
    const bool is_fixed = fields_.at<u16>(3503) == 1;
    if (is_fixed || count(first) != header_.shape[1] || count(first) == count(other)) return;
    throw InputError{"its traces differ in length, which flowrun doesn't read, or it is damaged"};
  }

 private:
  static int64_t bounded(u64 count) {
    return static_cast<int64_t>(std::min<u64>(count, kMaxElements));
  }

  void describe_samples() {
    const int number = fields_.at<u16>(3225);
    const SampleFormat* format = std::ranges::find(kFormats, number, &SampleFormat::number);
    if (number == 4)
      throw InputError{"its samples are fixed point with gain, which flowrun doesn't read"};
    if (format == std::end(kFormats))
      throw InputError{fmt::format("it is not a SEG-Y file: there is no sample format {}", number)};
    int64_t samples = fields_.at<u16>(3221);
    if ((is_revision_2_ || samples == 0) && fields_.at<i32>(3269) > 0)
      samples = fields_.at<i32>(3269);
    if (samples == 0)
      throw InputError{"its binary header doesn't say how many samples a trace has"};
    header_ = {.dtype = format->dtype,
               .swapped = fields_.is_big_endian && info(format->dtype).bits > 8,
               .shape = {0, samples},
               .length = Header::Length::to_the_end,
               .code = format->code,
               .frame_header = kTraceHeaderBytes * (1 + extra_trace_headers())};
    if (format->code != SampleCode::int24 && format->code != SampleCode::uint24) return;
    header_.packing = Packing::int24;
    header_.swapped = fields_.is_big_endian;
    header_.shape.push_back(3);
  }

  // Revision 2.1 narrowed the field.
  int64_t extra_trace_headers() const {
    if (!is_revision_2_) return 0;
    const u32 wide = fields_.at<u32>(3507);
    return fields_.at<u8>(3502) == 0 && wide <= 0xffff ? wide : fields_.at<u16>(3507);
  }

  void skip_texts(const NextBytes& next) {
    start_ = kTextBytes + kBinaryBytes;
    const int64_t stated = is_revision_2_ ? bounded(fields_.at<u64>(3521)) : 0;
    const int64_t count = fields_.at<i16>(3505);
    if (stated == 0 && count < 0) {
      for (bool is_last = false; !is_last; start_ += kTextBytes)
        is_last = is_last_text(next(kTextBytes));
      return;
    }
    const int64_t end = stated > 0 ? stated : start_ + count * kTextBytes;
    if (end < start_) throw InputError{"its header contradicts itself: its traces start within it"};
    skip_bytes(next, end - std::exchange(start_, end));
  }

  Fields fields_;
  bool is_revision_2_ = false;
  Header header_{};
  int64_t start_ = 0;
};

FoundArray locate(const std::string& path, const std::string&, Allowance) {
  const File file = File::open(path, O_RDONLY);
  Survey survey{bytes_from_start(file)};
  const int64_t stated = survey.stated_traces();
  if (survey.trailer_texts() < 0 && stated == 0)
    throw InputError{"it says neither how many traces it has nor how many texts follow them"};
  const int64_t bytes =
      survey.trailer_texts() < 0
          ? std::min(file.size() - survey.start(), times(stated, survey.trace_bytes()))
          : file.size() - survey.start() - survey.trailer_texts() * kTextBytes;
  if (bytes < 0) throw InputError{"it is truncated: it lacks the texts that should end it"};
  const int64_t count = bytes / survey.trace_bytes();
  const auto trace_header = [&](int64_t k) {
    if (count == 0) return std::string(kTraceHeaderBytes, '\0');
    return bytes_at(file, survey.start() + k * survey.trace_bytes(), kTraceHeaderBytes);
  };
  survey.describe_time(trace_header(0));
  for (const int64_t k : {count / 2, count - 1})
    survey.require_one_length(trace_header(0), trace_header(k));
  FoundArray found{survey.header(), {{path, survey.start(), count * survey.trace_bytes()}}};
  found.header.length = Header::Length::stated;
  found.header.shape[0] = count;
  if (stated > 0 && count > stated)
    throw InputError{
        fmt::format("it is longer than it says: it has {} traces, not {}", count, stated)};
  if (count < stated) found.ragged_end = fmt::format("it has {} of its {} traces", count, stated);
  if (const int64_t left = bytes % survey.trace_bytes(); left > 0) {
    found.ragged_end =
        fmt::format("its last trace has {} of {} bytes, unless its traces differ in length", left,
                    survey.trace_bytes());
  }
  return found;
}

FoundArray find_in_stream(const NextBytes& next, const std::string&) {
  Survey survey{next};
  if (survey.trailer_texts() != 0) refuse_stream("SEG-Y with texts after its traces");
  survey.describe_time(std::string(kTraceHeaderBytes, '\0'));
  return {survey.header()};
}

}  // namespace

Format segy_format() {
  return {.name = "segy",
          .extensions = {".sgy", ".segy"},
          .read_header = nullptr,
          .written_as = nullptr,
          .make_sink = nullptr,
          .locate = locate,
          .find_in_stream = find_in_stream};
}

}  // namespace flowrun
