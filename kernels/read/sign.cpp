#include "kernels/read/sign.hpp"

#include <array>
#include <numeric>

#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

// Noise passes smoothly from 255 to 0 if it is signed, and from 127 to 128 if it is not. Those four
// values prove nothing, since clipping and blanked channels make them too.
std::optional<bool> are_signed(std::string_view samples, bool are_all) {
  constexpr int64_t kClearly = 20;
  std::array<int64_t, 256> counts{};
  for (const u8 sample : samples) ++counts[sample];
  const auto within = [&](int first, int last) {
    return std::reduce(counts.begin() + first, counts.begin() + last + 1);
  };
  const int64_t total = std::ssize(samples);
  const int64_t enough = std::max<int64_t>(8, total / 1000);
  const int64_t around_zero = std::min(within(1, 16), within(239, 254));
  const int64_t around_middle = std::min(within(111, 126), within(129, 144));
  if (around_zero >= std::max(enough, kClearly * around_middle)) return true;
  if (around_middle >= std::max(enough, kClearly * around_zero)) return false;
  if (are_all && within(128, 255) == 0) return false;  // both readings are the same
  const bool keeps_clear_of_zero =
      within(192, 255) == 0 && within(128, 191) <= total / 100 && within(16, 127) > total / 2;
  return keeps_clear_of_zero ? std::optional{false} : std::nullopt;
}

}  // namespace

void settle_sign(const Args& args, InputLayout& layout, const BytesUpTo& first_samples) {
  constexpr size_t kSampled = 256 * KiB;
  const int bits = info(layout.dtype).bits;
  std::optional<bool> is_signed;
  if (const std::optional<Field> key = args.find("signed")) {
    is_signed = key->flag();
    if (bits > 16 || (bits < 4 && *is_signed))
      key->refuse(fmt::format("doesn't apply to samples of {} bits", bits));
  } else if (!layout.sign_in_doubt) {
    return;
  } else if (bits == 8) {
    const std::string samples = first_samples(kSampled);
    is_signed = are_signed(samples, samples.size() < kSampled);
  }
  if (!is_signed) {
    throw InputError{
        "its header's signed is +1, which means unsigned to SIGPROC but signed to PRESTO, and its "
        "samples don't tell which; set the key 'signed' to true or false"};
  }
  layout.dtype = dtype_of(*is_signed ? Kind::signed_int : Kind::unsigned_int, bits);
}

}  // namespace flowrun
