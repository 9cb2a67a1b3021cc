// SIGPROC filterbank: keywords and their values, then spectra to the end of the file.
#include <cmath>

#include "runtime/base/text.hpp"
#include "runtime/io/formats/bytes.hpp"
#include "runtime/io/formats/file_sink.hpp"

namespace flowrun {
namespace {

constexpr int kLongestText = 4096;
constexpr int64_t kSpectra = 1;  // values of data_type
constexpr int64_t kTimeSeries = 2;
constexpr int64_t kLongestHeader = 16 * MiB;  // a frequency table takes 20 bytes for each channel

// Nothing in the file says how long a value is, so an unknown keyword can't be skipped.
enum class Type : std::uint8_t { nothing, byte, integer, real, text };
struct Keyword {
  std::string_view name;
  Type type;
  bool is_metadata = true;
};

constexpr Keyword kKeywords[]{{"telescope_id", Type::integer},
                              {"machine_id", Type::integer},
                              {"rawdatafile", Type::text},
                              {"source_name", Type::text},
                              {"barycentric", Type::integer},
                              {"pulsarcentric", Type::integer},
                              {"az_start", Type::real},
                              {"za_start", Type::real},
                              {"src_raj", Type::real},
                              {"src_dej", Type::real},
                              {"tstart", Type::real},
                              {"tsamp", Type::real},
                              {"fch1", Type::real},
                              {"foff", Type::real},
                              {"refdm", Type::real},
                              {"period", Type::real},
                              {"nbeams", Type::integer},
                              {"ibeam", Type::integer},
                              {"data_type", Type::integer, false},
                              {"nchans", Type::integer, false},
                              {"nifs", Type::integer, false},
                              {"nbits", Type::integer, false},
                              {"nsamples", Type::integer, false},
                              {"signed", Type::byte, false},
                              {"FREQUENCY_START", Type::nothing, false},
                              {"fchannel", Type::real, false},
                              {"FREQUENCY_END", Type::nothing, false}};

const Keyword* keyword_named(std::string_view name) {
  const Keyword* found = std::ranges::find(kKeywords, name, &Keyword::name);
  return found == std::end(kKeywords) ? nullptr : found;
}

std::string text_bytes(std::string_view text) {
  return to_bytes<i32>(std::ssize(text)).append(text);
}

std::string read_text(const NextBytes& next) {
  const auto size = from_bytes<i32>(next(4));
  if (size < 0 || size > kLongestText) throw InputError{"its SIGPROC header is damaged"};
  return next(size);
}

MetaValue read_value(const NextBytes& next, Type type) {
  if (type == Type::byte) return int64_t{from_bytes<i8>(next(1))};
  if (type == Type::integer) return int64_t{from_bytes<i32>(next(4))};
  if (type == Type::real) return from_bytes<f64>(next(8));
  return type == Type::text ? read_text(next) : "";
}

struct Keywords {
  MetaEntries values;
  bool are_in_table_order = true;
};

Keywords read_keywords(const NextBytes& unlimited) {
  int64_t size = 0;
  const NextBytes next = [&](size_t count) {
    if ((size += static_cast<int64_t>(count)) > kLongestHeader)
      throw InputError{fmt::format("its header is longer than {}", size_text(kLongestHeader))};
    return unlimited(count);
  };
  if (const std::string start = text_bytes("HEADER_START"); next(start.size()) != start)
    throw InputError{"it is not a SIGPROC filterbank file"};
  Keywords found;
  const Keyword* previous = nullptr;
  for (std::string name; (name = read_text(next)) != "HEADER_END";) {
    const Keyword* keyword = keyword_named(name);
    if (keyword == nullptr)
      throw InputError{fmt::format("its header has the unknown keyword {:?}", name.substr(0, 40))};
    found.values[name] = read_value(next, keyword->type);
    if (previous != nullptr && previous >= keyword) found.are_in_table_order = false;
    previous = keyword;
  }
  return found;
}

DType sample_type(int64_t bits, bool is_signed) {
  if (bits == 32) return DType::float32;
  if (bits == 8 || bits == 16)
    return dtype_of(is_signed ? Kind::signed_int : Kind::unsigned_int, static_cast<int>(bits));
  if (bits == 4) return is_signed ? DType::int4 : DType::uint4;
  if (!is_signed && (bits == 1 || bits == 2)) return bits == 1 ? DType::uint1 : DType::uint2;
  throw InputError{fmt::format("its header gives {}samples of {} bits, which flowrun doesn't read",
                               is_signed ? "signed " : "", bits)};
}

Header read_header(const NextBytes& next) {
  const Keywords keywords = read_keywords(next);
  const MetaEntries& values = keywords.values;
  const auto count = [&](const std::string& name, std::optional<int64_t> fallback = {}) {
    const auto found = values.find(name);
    if (found == values.end() && !fallback) throw InputError{"its header lacks " + name};
    return found == values.end() ? *fallback : std::get<int64_t>(found->second);
  };
  const bool is_time_series = count("data_type", kSpectra) == kTimeSeries;
  const int64_t channels = is_time_series ? count("nchans", 1) : count("nchans");
  if (channels < 1 || count("nifs", 1) < 0 || count("nsamples", 0) < 0)
    throw InputError{"its header's nchans, nifs or nsamples is out of range"};
  // To SIGPROC, -1 is signed and +1 unsigned. To PRESTO both are signed, and flowrun 0.1 wrote +1
  // for signed, in a header whose order no other program uses.
  const int64_t bits = count("nbits");
  const int64_t sign = bits < 4 ? std::min<int64_t>(count("signed", 0), 0) : count("signed", 0);
  const bool is_flowruns = keywords.are_in_table_order && count("data_type", 0) == kSpectra &&
                           values.contains("nifs") && !values.contains("fchannel");
  Header header{sample_type(bits, sign != 0), false, {count("nsamples", 0)}};
  header.sign_in_doubt = sign > 0 && bits < 32 && !is_flowruns;
  if (header.shape[0] == 0) header.length = Header::Length::to_the_end;
  if (count("nifs", 1) > 1) header.shape.push_back(count("nifs"));
  header.shape.push_back(channels);
  for (const auto& [name, value] : values) {
    if (keyword_named(name)->is_metadata) header.meta.adopt(name, value, header.shape.size());
  }
  if (count("data_type", kSpectra) != kSpectra) header.meta.facts["data_type"] = count("data_type");
  return header;
}

std::string entry_bytes(const Keyword& keyword, const MetaValue& value) {
  const std::string name = text_bytes(keyword.name);
  if (keyword.type == Type::text) {
    const auto& text = std::get<std::string>(value);
    if (std::ssize(text) > kLongestText)
      throw InputError{fmt::format("{} is longer than {} bytes", keyword.name, kLongestText)};
    return name + text_bytes(text);
  }
  const double number = *number_in(value);
  if (keyword.type == Type::real) return name + to_bytes(number);
  if (number != std::floor(number) || std::abs(number) > INT32_MAX)
    throw InputError{fmt::format("{} must be a 32-bit integer, not {}", keyword.name, number)};
  return name + to_bytes(static_cast<i32>(number)).substr(0, keyword.type == Type::byte ? 1 : 4);
}

// The input's, if the data is unchanged.
int64_t data_type_of(const ArrayInfo& array, const std::string& path) {
  const auto own = array.meta.facts.find("data_type");
  if (own != array.meta.facts.end() && std::holds_alternative<int64_t>(own->second))
    return std::get<int64_t>(own->second);
  const bool is_named_so = lower_case(without_compression(path)).ends_with(".tim");
  return is_named_so && elements(array.frame) == 1 ? kTimeSeries : kSpectra;
}

MetaEntries keywords_of(const ArrayInfo& array, const std::string& path) {
  if (array.frame.size() > 2) {
    throw InputError{fmt::format("a .fil file's frames are [nchans] or [nifs, nchans], not {}",
                                 shape_text(array.frame))};
  }
  Metadata meta = array.meta;
  for (Scale& scale : meta.axes) {
    if (scale.is_frequency()) scale = scale.in(Scale::Unit::megahertz);
  }
  MetaEntries values = meta.entries();
  std::erase_if(values, [](const auto& entry) {
    const Keyword* keyword = keyword_named(entry.first);
    return keyword == nullptr || !keyword->is_metadata;
  });
  const DTypeInfo& type = info(array.dtype);
  values["data_type"] = data_type_of(array, path);
  values["nchans"] = array.frame.empty() ? 1 : array.frame.back();
  values["nifs"] = array.frame.size() == 2 ? array.frame[0] : 1;
  values["nbits"] = int64_t{type.bits};
  if (type.kind == Kind::signed_int) values["signed"] = int64_t{-1};
  // Otherwise the zeros that fill the last byte would count as frames.
  if (elements(array.frame) * type.bits < 8) {
    if (!array.frames)
      throw InputError{"frames smaller than a byte need a length that is known at the start"};
    if (*array.frames * elements(array.frame) % per_byte(array.dtype) != 0)
      values["nsamples"] = *array.frames;
  }
  return values;
}

std::shared_ptr<Sink> make_sink(OutputFile file, const ArrayInfo& array, IoMode mode) {
  const MetaEntries values = keywords_of(array, file.name());
  std::string header = text_bytes("HEADER_START");
  for (const Keyword& keyword : kKeywords) {
    const auto found = values.find(std::string{keyword.name});
    if (found != values.end()) header += entry_bytes(keyword, found->second);
  }
  header += text_bytes("HEADER_END");
  return std::make_shared<BinarySink>(std::move(file), array, mode,
                                      [=](int64_t, int64_t) { return header; });
}

DType written_as(DType dtype) {
  if (dtype == DType::boolean) return DType::uint8;
  if (info(dtype).kind == Kind::real) return DType::float32;
  if (!is_complex(dtype) && info(dtype).bits <= 16) return dtype;
  throw InputError{fmt::format(
      "a .fil file can't hold {}; set dtype to float32 or to an integer of up to 16 bits",
      name_of(dtype))};
}

bool keeps(const std::string& name) {
  return is_numeric_entry(name) ? name != "center_frequency"
                                : keyword_named(name) != nullptr && is_text_entry(name);
}

}  // namespace

Format filterbank_format() {
  return {"fil", {".fil", ".tim"}, read_header, written_as, make_sink, keeps};
}

}  // namespace flowrun
