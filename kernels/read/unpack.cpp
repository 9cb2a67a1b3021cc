#include "kernels/common/sample_codes.hpp"
#include "kernels/read/inputs.hpp"

namespace flowrun {
namespace {

// The valid range is in stored numbers too.
void forget_applied(Examined& file) {
  MetaEntries& facts = file.layout.meta.facts;
  for (const auto& [name, attribute] : file.cf_attributes) {
    facts.erase(name);
    if (name == "_FillValue" || name == "missing_value" || is_fits_scaling(name)) continue;
    facts.erase("valid_min");
    facts.erase("valid_max");
  }
}

void convert(Examined& file, const Unpacking& how, DType to) {
  if (is_complex(how.stored())) {
    throw InputError{
        "complex numbers can't be unpacked; set unpack: false to read them as they are stored"};
  }
  if (file.layout.code != SampleCode::plain || file.layout.frame_header > 0)
    throw InputError{"it can't be in a list with files that are unpacked"};
  if (!how.converts() && how.stored() == to && !file.layout.swapped) return;
  file.convert = how.converter(to, file.path);
  file.layout.dtype = to;
  file.layout.swapped = false;
}

}  // namespace

void unpack(std::span<Examined> files) {
  if (std::ranges::all_of(files, [](const Examined& file) { return file.cf_attributes.empty(); }))
    return;
  std::vector<Unpacking> ways;
  bool as_stored = true;
  bool flip_signs = true;
  DType widest = DType::float32;
  for (Examined& file : files) {
    InputLayout& layout = file.layout;
    const Unpacking& how = ways.emplace_back(reading(
        file.path, [&] { return Unpacking{layout.dtype, layout.swapped, file.cf_attributes}; }));
    forget_applied(file);
    layout.dtype = how.stored();
    as_stored = as_stored && !how.converts() && layout.dtype == files[0].layout.dtype;
    flip_signs = flip_signs && how.flips_sign() && layout.dtype == files[0].layout.dtype;
    if (how.result() == DType::float64) widest = DType::float64;
  }
  for (size_t k = 0; k < files.size() && !as_stored; ++k) {
    if (flip_signs) {
      files[k].layout.dtype = with_other_sign(ways[k].stored());
      files[k].layout.code = SampleCode::flipped_sign;
    } else {
      reading(files[k].path, [&] { convert(files[k], ways[k], widest); });
    }
  }
}

}  // namespace flowrun
