#include "kernels/common/passband.hpp"

#include <fmt/format.h>

#include <cmath>

namespace flowrun {
namespace {

// In the order of the enum.
constexpr std::array kForms{"lowpass", "highpass", "band", "stop"};

}  // namespace

std::vector<Key> with_passband_keys(std::vector<Key> own) {
  for (const char* form : kForms) own.push_back({form, Key::Takes::anything, ""});
  return own;
}

Passband passband_of(const Field& field, const Args& design, double nyquist) {
  const auto is_given = [&](const char* form) { return design.has(form); };
  if (std::ranges::count_if(kForms, is_given) != 1)
    field.refuse("give one of lowpass, highpass, band and stop");
  const auto* given = std::ranges::find_if(kForms, is_given);
  const auto form = static_cast<Passband::Form>(given - kForms.begin());
  const Field edges = design[*given];
  if (form < Passband::Form::band) return {form, fraction_of_nyquist(edges, nyquist)};
  const std::vector<Field> both = edges.list();
  if (both.size() != 2 || both[0].number() >= both[1].number())
    edges.refuse("expected two frequencies, the lower first");
  return {form, fraction_of_nyquist(both[0], nyquist), fraction_of_nyquist(both[1], nyquist)};
}

double fraction_of_nyquist(const Field& field, double nyquist) {
  const double fraction = field.number() / nyquist;
  if (fraction > 0 && fraction < 1) return fraction;
  field.refuse(fmt::format("must lie between 0 and {:g}, which is the Nyquist frequency", nyquist));
}

double positive_number(const Field& field) {
  const double number = field.number();
  if (!(number > 0) || !std::isfinite(number)) field.refuse("must be a positive number");
  return number;
}

}  // namespace flowrun
