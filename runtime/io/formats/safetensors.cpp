// safetensors: the length of a JSON table, the table, and the tensors with no gap between them.
#include <fcntl.h>

#include <charconv>
#include <numeric>

#include "runtime/base/text.hpp"
#include "runtime/io/decompress.hpp"
#include "runtime/io/formats/bytes.hpp"
#include "runtime/io/formats/datasets.hpp"
#include "runtime/io/formats/file_sink.hpp"
#include "runtime/io/formats/flat_container.hpp"
#include "runtime/io/formats/json_string.hpp"
#include "runtime/io/formats/zarr/json.hpp"

namespace flowrun {
namespace {

constexpr u64 kLongestTable = 100'000'000;  // as for the format's own library
constexpr const char* kFacts = "__metadata__";

struct TensorType {
  std::string_view name;
  DType dtype;
  SampleCode code = SampleCode::plain;
};

constexpr TensorType kTypes[]{{"BOOL", DType::boolean},
                              {"U8", DType::uint8},
                              {"I8", DType::int8},
                              {"U16", DType::uint16},
                              {"I16", DType::int16},
                              {"U32", DType::uint32},
                              {"I32", DType::int32},
                              {"U64", DType::uint64},
                              {"I64", DType::int64},
                              {"F16", DType::float16},
                              {"BF16", DType::bfloat16},
                              {"F32", DType::float32},
                              {"F64", DType::float64},
                              {"C64", DType::complex64},
                              {"F8_E4M3", DType::uint8, SampleCode::float8_e4m3fn},
                              {"F8_E5M2", DType::uint8, SampleCode::float8_e5m2}};

struct Tensor {
  std::string name;
  std::string type;
  Shape shape;
  Range bytes;  // counted from the table's end
};

class Table {
 public:
  explicit Table(const NextBytes& next) {
    const auto size = from_bytes<u64>(next(8));
    if (size > kLongestTable || size < 2 || next(1) != "{")
      throw InputError{"it is not a safetensors file, or its table is longer than 100 MB"};
    std::string text = "{";
    while (text.size() < size) text += next(std::min<u64>(size - text.size(), MiB));
    start_ = 8 + static_cast<int64_t>(size);
    const zarr::Json table = zarr::parse_object(text);
    for (const auto& [name, entry] : table.items())
      name == kFacts ? add_facts(entry) : add(name, entry);
    std::ranges::stable_sort(tensors_, {}, [](const Tensor& tensor) {
      return std::pair{tensor.bytes.begin, tensor.bytes.end};
    });
    for (const Tensor& tensor : tensors_) {
      if (std::exchange(bytes_, tensor.bytes.end) != tensor.bytes.begin)
        throw InputError{"its table contradicts itself: its tensors overlap, or leave a gap"};
    }
  }

  int64_t start() const { return start_; }
  int64_t bytes() const { return bytes_; }

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const Tensor& tensor : tensors_) all.push_back(tensor.name);
    return all;
  }

  const Tensor& chosen(const std::string& dataset) const {
    if (dataset.empty() && tensors_.size() == 1) return tensors_[0];
    const auto found = std::ranges::find(tensors_, dataset, &Tensor::name);
    if (found == tensors_.end()) refuse_dataset(dataset, names());
    return *found;
  }

  Header header_of(const Tensor& tensor) const {
    const TensorType* type = std::ranges::find(kTypes, tensor.type, &TensorType::name);
    if (type == std::end(kTypes))
      throw InputError{
          fmt::format("its tensor holds {:?}, which flowrun doesn't read", tensor.type)};
    if (bytes_of(type->dtype, elements(tensor.shape)) != tensor.bytes.size())
      throw InputError{"its table contradicts itself: a tensor's bytes don't fit its shape"};
    Header header{
        .dtype = type->dtype, .swapped = false, .shape = tensor.shape, .code = type->code};
    for (const auto& [name, value] : facts_) header.meta.adopt(name, value, tensor.shape.size());
    return header;
  }

 private:
  void add(const std::string& name, const zarr::Json& entry) {
    const Shape offsets = zarr::sizes_in(entry, "data_offsets", 0);
    if (offsets.size() != 2 || offsets[0] > offsets[1]) zarr::refuse_member(entry, "data_offsets");
    tensors_.push_back({name,
                        zarr::text_in(entry, "dtype"),
                        zarr::sizes_in(entry, "shape", 0),
                        {offsets[0], offsets[1]}});
  }

  // All are text, so only those that flowrun knows for numbers become numbers.
  void add_facts(const zarr::Json& entries) {
    if (!entries.is_object()) return;
    for (const auto& [name, entry] : entries.items()) {
      const std::string text = zarr::text_in(entries, name);
      double number = 0;
      const bool is_number = std::from_chars(text.data(), text.data() + text.size(), number).ptr ==
                             text.data() + text.size();
      facts_[name] =
          is_number && !text.empty() && is_numeric_entry(name) ? MetaValue{number} : text;
    }
  }

  std::vector<Tensor> tensors_;
  MetaEntries facts_;
  int64_t start_ = 0;
  int64_t bytes_ = 0;
};

Table table_of(const File& file) {
  Table table{bytes_from_start(file)};
  if (const int64_t bytes = file.size() - table.start(); bytes != table.bytes()) {
    throw InputError{fmt::format("it is {}: its table promises {} bytes of data, and there are {}",
                                 bytes < table.bytes() ? "truncated" : "longer than it says",
                                 table.bytes(), bytes)};
  }
  return table;
}

FoundArray locate(const std::string& path, const std::string& dataset, Allowance) {
  const Table table = table_of(File::open(path, O_RDONLY));
  const Tensor& tensor = table.chosen(dataset);
  return {table.header_of(tensor),
          {{path, table.start() + tensor.bytes.begin, tensor.bytes.size()}}};
}

FoundArray find_in_stream(const NextBytes& next, const std::string& dataset) {
  const Table table{next};
  const Tensor& tensor = table.chosen(dataset);
  FoundArray found{table.header_of(tensor)};
  skip_bytes(next, tensor.bytes.begin);
  if (tensor.bytes.end < table.bytes())
    found.header.is_trailer = [](const BytesUpTo&) { return true; };
  return found;
}

std::vector<std::string> datasets(const std::string& path) {
  return table_of(File::open(path, O_RDONLY)).names();
}

std::string tensor_name(const ArrayInfo& array) {
  return array.dataset.empty() ? "data" : array.dataset;
}

std::string entry_for(const ArrayInfo& array, int64_t frames, int64_t offset) {
  if (tensor_name(array) == kFacts)
    throw InputError{fmt::format("a tensor can't be named {}", kFacts)};
  const TensorType* type = std::ranges::find_if(kTypes, [&](const TensorType& one) {
    return one.dtype == array.dtype && one.code == array.code;
  });
  return fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                     json_string(tensor_name(array)), type->name,
                     fmt::join(array.shape(frames), ","), offset,
                     offset + frames * array.frame_bytes());
}

// They belong to the whole file, so an entry is kept only if it is true of every tensor.
std::vector<std::string> facts_of(std::span<const ArrayInfo> arrays) {
  MetaEntries shared = arrays[0].meta.entries();
  for (const ArrayInfo& array : arrays) {
    const MetaEntries own = array.meta.entries();
    std::erase_if(shared, [&](const auto& entry) {
      return !own.contains(entry.first) || own.at(entry.first) != entry.second;
    });
  }
  std::vector<std::string> facts;
  for (const auto& [name, value] : shared) {
    const std::string text =
        std::visit([](const auto& own) { return fmt::format("{}", own); }, value);
    facts.push_back(json_string(name) + ':' + json_string(text));
  }
  if (facts.empty()) return {};
  return {fmt::format(R"("{}":{{{}}})", kFacts, fmt::join(facts, ","))};
}

// Blanks fill it up.
std::string header_with(std::span<const std::string> entries, int64_t spare, int64_t alignment) {
  std::string text = fmt::format("{{{}}}", fmt::join(entries, ","));
  text.resize(round_up(8 + std::ssize(text) + spare, std::max<int64_t>(alignment, 8)) - 8, ' ');
  return to_bytes<u64>(text.size()) + text;
}

std::string other_content(const std::string& path, std::span<const ArrayInfo> arrays) {
  const File file = File::open(path, O_RDONLY);
  if (!is_compressed(file) && bytes_from(file, 8)(1) != "{") return "";
  const std::shared_ptr<Feed> feed = decompressed(File::open(path, O_RDONLY));
  for (const std::string& name : Table{bytes_from_start(*feed)}.names()) {
    if (std::ranges::none_of(arrays,
                             [&](const ArrayInfo& array) { return tensor_name(array) == name; }))
      return fmt::format("other tensors, such as {:?}", name);
  }
  return "";
}

// Wider types come first, so that every tensor is aligned.
FlatLayout lay_out(std::span<const ArrayInfo> arrays) {
  std::vector<size_t> order(arrays.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](size_t k) { return info(arrays[k].dtype).bits; });
  std::vector<std::string> entries = facts_of(arrays);
  FlatLayout layout{std::vector<int64_t>(arrays.size()), {}};
  int64_t end = 0;
  for (const size_t k : order) {
    entries.push_back(entry_for(arrays[k], *arrays[k].frames, end));
    layout.offsets[k] = std::exchange(end, end + arrays[k].known_bytes());
  }
  const std::string& header = layout.texts.emplace_back(0, header_with(entries, 0, 1)).second;
  for (int64_t& offset : layout.offsets) offset += std::ssize(header);
  return layout;
}

std::shared_ptr<Sink> make_sink(OutputFile file, const ArrayInfo& array, IoMode mode) {
  require_length(file, array);
  refuse_to_lose(file, {&array, 1}, other_content);
  const int64_t longest = std::ssize(entry_for(array, kMaxElements / array.frame_bytes(), 0)) + 1;
  const auto header = [=](int64_t frames, int64_t alignment) {
    std::vector<std::string> entries = facts_of({&array, 1});
    entries.push_back(entry_for(array, frames, 0));
    return header_with(entries, longest - std::ssize(entries.back()), alignment);
  };
  return std::make_shared<BinarySink>(std::move(file), array, mode, header);
}

DType written_as(DType dtype) {
  if (std::ranges::count(kTypes, dtype, &TensorType::dtype) > 0) return dtype;
  throw InputError{
      fmt::format("a safetensors file can't hold {}; set another dtype", name_of(dtype))};
}

}  // namespace

Format safetensors_format() {
  return {
      .name = "safetensors",
      .extensions = {".safetensors"},
      .read_header = nullptr,
      .written_as = written_as,
      .make_sink = make_sink,
      .keeps = [](const std::string&) { return true; },
      .locate = locate,
      .datasets = datasets,
      .make_container =
          [](const std::string& path) { return make_flat_container(path, lay_out, other_content); },
      .has_flat_arrays = true,
      .find_in_stream = find_in_stream};
}

}  // namespace flowrun
