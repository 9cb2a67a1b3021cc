// What `read` would make of a file, in YAML.
#include <fcntl.h>

#include "kernels/ops.hpp"
#include "kernels/read/fasta.hpp"
#include "kernels/read/inputs.hpp"
#include "runtime/io/compress.hpp"
#include "runtime/io/paths.hpp"

namespace flowrun {
namespace {

// Text from a file is quoted and escaped, unless it is plainly a name.
std::string name_text(const std::string& name) {
  const bool plain =
      std::ranges::all_of(name, [](u8 c) { return std::isalnum(c) != 0 || c == '_' || c == '/'; });
  return plain ? name : fmt::format("{:?}", name);
}

std::string value_text(const MetaValue& value) {
  if (const std::string* text = std::get_if<std::string>(&value)) return fmt::format("{:?}", *text);
  return std::visit([](const auto& number) { return fmt::format("{}", number); }, value);
}

// Of the first part that has some, if the array is made of several.
std::string describe_chunks(const Examined& input, std::string_view indent) {
  const auto has_chunks = [](const StoredPart& part) { return part.array->is_chunked; };
  const auto part = std::ranges::find_if(input.tiled, has_chunks);
  if (part == input.tiled.end()) return "";
  std::vector<std::string> codecs;
  for (const TileCodec& codec : part->array->codecs) codecs.push_back(name_of(codec));
  if (part->array->make && codecs.empty()) codecs = {"library"};
  return fmt::format("{0}chunks: {1}\n{0}codecs: [{2}]\n", indent,
                     shape_text(part->array->grid.tile), fmt::join(codecs, ", "));
}

Examined examined(const Format& format, const std::string& path, const std::string& dataset,
                  const std::string& tail) {
  const Location at{"flowrun"};
  Item keys{Item::Form::map, at};
  for (const auto& [key, value] :
       {std::pair{"path", path}, {"dataset", dataset}, {"tail", tail}, {"format", format.name}}) {
    keys.keys.push_back(Item::scalar(key, at));
    keys.items.push_back(value.empty() ? Item{} : Item::scalar(value, at));
  }
  const OpSpec read = read_op();
  const Args args{keys, read.name, read.keys};
  Examined input = compression_of(path) == Compression::none
                       ? examine_file(args, path, [] { return Allowance{0, 1}; })
                       : examine_in_order(args, path);
  unpack({&input, 1});
  return input;
}

// A file with a ragged end is described as far as it is whole.
std::string describe_array(const Format& format, const std::string& path,
                           const std::string& dataset, std::string_view indent) {
  std::string problem;
  const Examined input = [&] {
    try {
      return examined(format, path, dataset, "");
    } catch (const InputError& error) {
      problem = error.what();
      return examined(format, path, dataset, "drop");
    }
  }();
  const InputLayout& layout = input.layout;
  std::vector<std::string> sizes;
  if (layout.has_stream_axis)
    sizes.push_back(input.elements ? std::to_string(*input.elements / elements(layout.frame))
                                   : "unknown");
  for (const int64_t size : layout.sample_frame()) sizes.push_back(std::to_string(size));
  std::string text =
      fmt::format("{0}dtype: {1}\n{0}endian: {2}\n{0}shape: [{3}]\n", indent, layout.sample_name(),
                  layout.swapped ? "big" : "little", fmt::join(sizes, ", "));
  std::vector<std::string> names;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const std::string name = layout.meta.axis(axis).dimension.name;
    names.push_back(name.empty() ? "null" : name_text(name));
  }
  if (std::ranges::count(names, "null") < std::ssize(names))
    text += fmt::format("{}dimensions: [{}]\n", indent, fmt::join(names, ", "));
  if (!problem.empty()) text += fmt::format("{}problem: {}\n", indent, value_text(problem));
  text += describe_chunks(input, indent);
  const MetaEntries entries = layout.meta.entries();
  if (!entries.empty()) text += fmt::format("{}meta:\n", indent);
  for (const auto& [name, value] : entries)
    text += fmt::format("{}  {}: {}\n", indent, name_text(name), value_text(value));
  return text;
}

// A dataset that can't be read doesn't hide the others.
std::string describe_datasets(const Format& format, const std::string& path) {
  const std::vector<std::string> names = reading(path, [&] { return format.datasets(path); });
  // Some formats name their arrays only if there are several, and otherwise say why there is none.
  if (names.empty() && (format.make_container == nullptr || format.has_flat_arrays))
    return describe_array(format, path, "", "");
  std::string text = "datasets:\n";
  for (const std::string& name : names) {
    text += fmt::format("  {}:\n", name_text(name));
    try {
      text += describe_array(format, path, name, "    ");
    } catch (const InputError& error) {
      text += fmt::format("    problem: {}\n", value_text(error.what()));
    }
  }
  return text;
}

}  // namespace

std::string describe_file(const std::string& path, const std::string& format_name) {
  const std::string size =
      is_zarr_folder(path) ? "" : fmt::format("bytes: {}\n", File::open(path, O_RDONLY).size());
  if (format_name.empty() ? has_fasta_extension(path) : format_name == "fasta")
    return "format: fasta\n" + size;
  const Format& format = *reading(path, [&] {
    if (!format_name.empty()) return &format_named(format_name);
    return &format_of_file(path, "if it is raw data, a job can read it with 'dtype'");
  });
  std::string text = fmt::format("format: {}\n{}", format.name, size);
  if (format.read_header == nullptr && format.locate == nullptr) return text;
  const bool has_datasets = format.datasets != nullptr && compression_of(path) == Compression::none;
  return text +
         (has_datasets ? describe_datasets(format, path) : describe_array(format, path, "", ""));
}

}  // namespace flowrun
