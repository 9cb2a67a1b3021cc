// The CF conventions, by which NetCDF files keep floats as small integers and mark missing values,
// and their like in FITS.
#pragma once

#include <map>
#include <memory>

#include "runtime/base/dimension.hpp"
#include "runtime/io/stored_array.hpp"

namespace flowrun {

struct CfAttribute {
  std::vector<long double> numbers;  // which hold any 64-bit integer; `_Unsigned` is 0 or 1
  bool is_float32 = false;
};
using CfAttributes = std::map<std::string, CfAttribute>;

// Whether an attribute of this name says how stored numbers become values.
bool is_cf_attribute(std::string_view name);
// The same for a FITS card. BSCALE and BZERO come together.
bool is_fits_scaling(std::string_view name);

// What one array's attributes ask for.
class Unpacking {
 public:
  // Throws InputError if they can't be applied.
  Unpacking(DType stored, bool swapped, const CfAttributes& attributes);

  // What the bytes are, once `_Unsigned` has had its say.
  DType stored() const { return stored_; }
  // Whether they need more than that.
  bool converts() const { return converts_; }
  // Whether that only gives them the other sign, as FITS's BZERO may.
  bool flips_sign() const { return flips_sign_; }
  // The float that they then become.
  DType result() const { return result_; }

  // Makes the values, in `result` or a wider float. The stored numbers may lie at their end.
  StoredPart::Convert converter(DType to, const std::string& path) const;
  // The values of a small array of these bytes.
  Coordinate coordinate_of(ConstBytes bytes) const;

 private:
  template <class Codec, class Float, class Out>
  class Values;

  void add_missing(long double value, DType declared);

  DType stored_;
  bool swapped_;
  bool converts_ = false;
  bool flips_sign_ = false;
  DType result_;
  double scale_ = 1;
  double offset_ = -0.0;  // which leaves even a negative zero as it is
  std::vector<long double> missing_;
};

// The values of arrays that lie end to end in another source, each packed in its own way. It must
// be read by whole elements.
class UnpackedSource final : public Source {
 public:
  struct Part {
    int64_t count;
    int64_t item_bytes;
    StoredPart::Convert convert;  // none if they are the values already
  };

  UnpackedSource(std::shared_ptr<Source> stored, std::vector<Part> parts, int64_t value_bytes);

  void read(int64_t offset, Bytes to) override;

 private:
  std::shared_ptr<Source> stored_;
  std::vector<Part> parts_;
  int64_t value_bytes_;
  std::vector<int64_t> first_values_{0};
  std::vector<int64_t> first_bytes_{0};
};

}  // namespace flowrun
