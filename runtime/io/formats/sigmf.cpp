// SigMF: samples in one file, and JSON that describes them in another.
#include <fcntl.h>

#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "runtime/base/text.hpp"
#include "runtime/io/formats/file_sink.hpp"

namespace flowrun {
namespace {

using Json = nlohmann::json;

constexpr int64_t kLongestMetadata = 64 * MiB;
constexpr int kDeepestMetadata = 32;
const std::set<std::string_view> kCoreText{"author", "description", "hw", "license", "recorder"};

FilePair file_pair(const std::string& path) {
  const std::string extension = lower_case(std::filesystem::path{path}.extension().native());
  if (extension == ".sigmf" || path == "-")
    throw InputError{"SigMF is two files, not an archive or a pipe; name NAME.sigmf-meta"};
  const auto other = [&](std::string_view lower, std::string_view upper) {
    return path.substr(0, path.size() - 4).append(path.ends_with('A') ? upper : lower);
  };
  if (extension == ".sigmf-meta") return {other("data", "DATA"), path};
  if (extension == ".sigmf-data") return {path, other("meta", "META")};
  return {path + ".sigmf-data", path + ".sigmf-meta"};
}

int64_t count_in(const Json& object, const char* key, int64_t fallback = 0) {
  const auto found = object.find(key);
  if (found == object.end()) return fallback;
  const double value = found->is_number() ? found->get<double>() : -1;
  if (value < 0 || value > kMaxElements || value != std::floor(value))
    throw InputError{fmt::format("its {} is not a count", key)};
  return static_cast<int64_t>(value);
}

// Captures and annotations may be many, so each is summed up and dropped as it is parsed.
struct Recording {
  Json global = Json::object();
  std::vector<Capture> captures;                     // placed by their sample_start
  std::vector<std::pair<int64_t, int64_t>> headers;  // the next sample, and the bytes before it
  int64_t first_start = kMaxElements;
  int64_t last_capture = -1;
  int64_t last_start = 0;  // of anything

  void add(const Json& segment, bool is_capture) {
    const int64_t start = count_in(segment, "core:sample_start");
    first_start = std::min(first_start, start);
    last_start = std::max(last_start, start);
    if (!is_capture) return;
    if (start < last_capture) throw InputError{"its captures are out of order"};
    last_capture = start;
    Capture capture{static_cast<double>(start)};
    // Writers tend to give the frequency only where it changes.
    if (!captures.empty()) capture.center_frequency = captures.back().center_frequency;
    if (const Json tuning = segment.value("core:frequency", Json{}); tuning.is_number())
      capture.center_frequency = tuning.get<double>();
    if (const Json time = segment.value("core:datetime", Json{}); time.is_string())
      capture.datetime = time.get<std::string>();
    if (!captures.empty() && captures.back().at == capture.at) captures.pop_back();
    captures.push_back(std::move(capture));
    if (const int64_t bytes = count_in(segment, "core:header_bytes"))
      headers.emplace_back(start, bytes);
  }
};

Recording parse(const std::string& path) {
  const File file = File::open(path, O_RDONLY);
  if (file.size() > kLongestMetadata)
    throw InputError{fmt::format("its metadata is longer than {}", size_text(kLongestMetadata))};
  Recording recording;
  Json section;
  const auto visit = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > kDeepestMetadata) throw InputError{"its metadata is nested too deeply"};
    if (depth == 1 && event == Json::parse_event_t::key) section = value;
    if (depth != 2 || event != Json::parse_event_t::object_end || section == "global") return true;
    if (section == "captures" || section == "annotations")
      recording.add(value, section == "captures");
    return false;
  };
  try {
    Json all = Json::parse(bytes_from_start(file)(file.size()), visit);
    recording.global = std::move(all.at("global"));
    recording.global.at("core:datatype").get<std::string>();
  } catch (const Json::exception& error) {
    const std::string_view problem = error.what();
    throw InputError{fmt::format("its metadata is not SigMF's JSON: {}",
                                 problem.substr(problem.find("] ") + 2, 200))};
  }
  return recording;
}

Header header_of(const Json& global) {
  const std::string name = global["core:datatype"];
  static const std::regex kType{"([rc])([fiu])(8|16|32|64)(_le|_be)?"};
  std::smatch part;
  if (name.size() > 8 || !std::regex_match(name, part, kType))
    throw InputError{fmt::format("its datatype {:?} is unknown", name.substr(0, 40))};
  const int bits = std::stoi(part[3]);
  const Kind kind = part[2] == 'f'   ? Kind::real
                    : part[2] == 'i' ? Kind::signed_int
                                     : Kind::unsigned_int;
  Header header{dtype_of(kind, bits), part[4] == "_be" && bits > 8, {0}};
  const int64_t channels = count_in(global, "core:num_channels", 1);
  if (channels == 0) throw InputError{"it has no channels"};
  if (channels > 1) header.shape.push_back(channels);
  if (part[1] == 'r') return header;
  if (kind == Kind::real) {
    header.dtype = dtype_of(Kind::complex, 2 * bits);
  } else if (bits == 8 || header.dtype == DType::int16) {
    header.dtype = dtype_named(fmt::format("c{}", name_of(header.dtype)));
  } else {
    header.packing = Packing::pairs;
    header.shape.push_back(2);
  }
  return header;
}

Metadata metadata_of(const Recording& recording, int64_t first_index) {
  Metadata meta;
  const auto adopt = [&](const std::string& name, const Json& value) {
    if (value.is_string()) meta.adopt(name, value.get<std::string>(), 1);
    if (value.is_number_float()) meta.adopt(name, value.get<double>(), 1);
    if (value.is_number_integer()) meta.adopt(name, value.get<int64_t>(), 1);
  };
  for (const auto& [key, value] : recording.global.items()) {
    const std::string name = key.substr(key.find(':') + 1);
    if (!key.starts_with("core:")) {
      adopt(key.starts_with("flowrun:") ? name : key, value);
    } else if (kCoreText.contains(name) || name == "sample_rate") {
      adopt(name, value);
    }
  }
  std::vector<Capture> captures = recording.captures;
  for (Capture& capture : captures) capture.at -= static_cast<double>(first_index);
  if (captures.empty()) return meta;
  if (captures[0].at > 0) captures.insert(captures.begin(), {0, captures[0].center_frequency});
  captures[0].tstart = meta.number("tstart");
  meta.set_captures(std::move(captures));
  return meta;
}

FoundArray locate(const std::string& path, const std::string&, Allowance) {
  FilePair files = file_pair(path);
  const Recording recording = parse(files.header);
  const Json& global = recording.global;
  if (global.value("core:metadata_only", Json{}) == true)
    throw InputError{"it is only metadata, with no samples"};
  if (const Json name = global.value("core:dataset", Json{}); name.is_string()) {
    files.data = std::filesystem::path{files.header}.replace_filename(
        std::filesystem::path{name.get<std::string>()}.filename());
  }
  FoundArray located{header_of(global), {}, {files.header, files.data}};
  Shape& shape = located.header.shape;
  const int64_t frame_bytes = bytes_of(located.header.dtype, elements(std::span{shape}.subspan(1)));
  // Indices should count from the offset, but some writers count from the file's start.
  const int64_t offset = count_in(global, "core:offset");
  const int64_t first_index = recording.first_start >= offset ? offset : 0;
  const int64_t end =
      File::open(files.data, O_RDONLY).size() - count_in(global, "core:trailing_bytes");
  int64_t at = 0;
  const auto take = [&](int64_t frames, int64_t skipped) {
    const int64_t bytes = times(frames, frame_bytes);
    if (frames < 0 || at + bytes + skipped > end)
      throw InputError{fmt::format("'{}' is truncated: its metadata describes more", files.data)};
    located.parts.push_back({files.data, at, bytes});
    shape[0] += frames;
    at += bytes + skipped;
  };
  for (const auto& [start, bytes] : recording.headers) take(start - first_index - shape[0], bytes);
  take(std::max((end - at) / frame_bytes, recording.last_start - first_index - shape[0]), 0);
  if (at != end) {
    throw InputError{fmt::format("'{}' is truncated: its last sample has {} of {} bytes",
                                 files.data, end - at, frame_bytes)};
  }
  located.header.meta = metadata_of(recording, first_index);
  return located;
}

std::string datatype_of(DType dtype) {
  const DTypeInfo& type = info(dtype);
  const int bits = type.bits / parts_of(dtype);
  const bool is_unsigned = type.kind == Kind::unsigned_int || dtype == DType::cuint8;
  const bool is_float = is_inexact(dtype) && !is_stored_only(dtype);
  return fmt::format("{}{}{}{}", is_complex(dtype) ? 'c' : 'r',
                     is_float      ? 'f'
                     : is_unsigned ? 'u'
                                   : 'i',
                     bits, bits > 8 ? "_le" : "");
}

Json captures_of(const ArrayInfo& array) {
  std::vector<Capture> captures = array.meta.captures(array.frames);
  // A capture must not start past the end, and one time can't stand for several.
  if (!array.frames && captures.size() > 1) {
    captures.resize(1);
    captures[0].center_frequency = array.meta.number("center_frequency");
    captures[0].datetime.reset();
  }
  Json all = Json::array();
  for (const Capture& capture : captures) {
    Json& segment = all.emplace_back(Json{{"core:sample_start", static_cast<int64_t>(capture.at)}});
    // The channels of a spectrum are each tuned to a frequency of their own.
    if (capture.center_frequency && (array.frame.empty() || !array.meta.axis(1).is_frequency()))
      segment["core:frequency"] = *capture.center_frequency;
    if (capture.datetime) segment["core:datetime"] = *capture.datetime;
  }
  return all;
}

std::string metadata_text(const ArrayInfo& array) {
  if (array.frame.size() > 1) {
    throw InputError{
        fmt::format("SigMF's frames are scalars or [channels], not {}", shape_text(array.frame))};
  }
  Json global{{"core:datatype", datatype_of(array.dtype)},
              {"core:version", "1.2.0"},
              {"core:num_channels", elements(array.frame)}};
  std::set<std::string> extensions;
  for (const auto& [name, entry] : array.meta.entries()) {
    const Json value = std::visit([](const auto& held) { return Json(held); }, entry);
    const bool is_scale = std::ranges::count(axis_entry_names(), name) > 0;
    if (name == "center_frequency" || name == "datetime") continue;
    if (kCoreText.contains(name) || name == "sample_rate") {
      global["core:" + name] = value;
    } else if (!is_scale && !name.starts_with("core:")) {
      const std::string key = name.find(':') == std::string::npos ? "flowrun:" + name : name;
      global[key] = value;
      extensions.insert(key.substr(0, key.find(':')));
    }
  }
  for (const std::string& name : extensions)
    global["core:extensions"].push_back({{"name", name}, {"version", "1.0.0"}, {"optional", true}});
  const nlohmann::json all{
      {"global", global}, {"captures", captures_of(array)}, {"annotations", Json::array()}};
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

DType written_as(DType dtype) {
  const DTypeInfo& type = info(dtype);
  if (dtype == DType::boolean) return DType::uint8;
  if (type.kind == Kind::real && type.bits == 16) return DType::float32;
  if (is_inexact(dtype) || (type.bits >= 8 && type.bits <= 32)) return dtype;
  throw InputError{fmt::format("SigMF can't hold {}; set another dtype", type.name)};
}

bool keeps(const std::string& name) {
  return name == "sample_rate" || name == "tsamp" ||
         (std::ranges::count(axis_entry_names(), name) == 0 && !name.starts_with("core:"));
}

}  // namespace

Format sigmf_format() {
  return {.name = "sigmf",
          .extensions = {".sigmf-meta", ".sigmf-data", ".sigmf"},
          .read_header = nullptr,
          .written_as = written_as,
          .make_sink = raw_format().make_sink,
          .keeps = keeps,
          .locate = locate,
          .file_pair = file_pair,
          .header_file_text = metadata_text};
}

}  // namespace flowrun
