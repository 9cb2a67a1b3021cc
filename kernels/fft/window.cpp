#include "kernels/fft/window.hpp"

#include <cmath>
#include <functional>
#include <map>
#include <numbers>

#include "runtime/base/text.hpp"

namespace flowrun {
namespace {

using std::numbers::pi;

struct Window {
  // The value at sample k of a symmetric window whose last sample is `last`.
  std::function<double(double k, double last, double parameter)> at;
  bool needs_parameter = false;
  double parameter = 0;
};

Window cosine_sum(std::vector<double> weights) {
  return {[weights = std::move(weights)](double k, double last, double) {
    double sum = 0;
    double order = 0;
    for (const double weight : weights) sum += weight * std::cos(order++ * pi * (2 * k / last - 1));
    return sum;
  }};
}

double from_centre(double k, double last) { return std::abs(2 * k / last - 1); }

const std::map<std::string, Window>& windows() {
  static const std::map<std::string, Window> kWindows{
      {"boxcar", cosine_sum({1})},
      {"hann", cosine_sum({0.5, 0.5})},
      {"hamming", cosine_sum({0.54, 0.46})},
      {"blackman", cosine_sum({0.42, 0.5, 0.08})},
      {"blackmanharris", cosine_sum({0.35875, 0.48829, 0.14128, 0.01168})},
      {"nuttall", cosine_sum({0.3635819, 0.4891775, 0.1365995, 0.0106411})},
      {"flattop", cosine_sum({0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368})},
      {"bartlett", {[](double k, double last, double) { return 1 - from_centre(k, last); }}},
      {"triang", {[](double k, double last, double) {
         return 1 - std::abs(2 * k - last) / (last + 2 - std::fmod(last, 2));
       }}},
      {"cosine",
       {[](double k, double last, double) { return std::sin(pi * (k + 0.5) / (last + 1)); }}},
      {"tukey",
       {[](double k, double last, double alpha) {
          const double edge = 1 - from_centre(k, last);
          return edge >= std::min(alpha, 1.0)
                     ? 1
                     : (1 - std::cos(pi * edge / std::min(alpha, 1.0))) / 2;
        },
        false, 0.5}},
      {"gaussian",
       {[](double k, double last, double deviation) {
          return std::exp(-std::pow((k - last / 2) / deviation, 2) / 2);
        },
        true}},
      {"kaiser",
       {[](double k, double last, double beta) {
          const double size = std::abs(beta);
          return std::cyl_bessel_i(0, size * std::sqrt(1 - std::pow(from_centre(k, last), 2))) /
                 std::cyl_bessel_i(0, size);
        },
        true}},
  };
  return kWindows;
}

std::vector<double> sampled(const Window& window, int64_t size, int64_t last, double parameter) {
  std::vector<double> values(size, 1);
  for (int64_t k = 0; size > 1 && k < size; ++k)
    values[k] = window.at(static_cast<double>(k), static_cast<double>(last), parameter);
  return values;
}

}  // namespace

std::vector<double> periodic_window(const Field& spec, int64_t size) {
  const std::vector<Field> entries = spec.list();
  if (entries.empty() || entries.size() > 2)
    spec.refuse("expected a name, or a name and a number as in [kaiser, 8.6]");
  const std::string name = entries[0].text();
  const auto found = windows().find(name);
  if (found == windows().end()) {
    std::vector<std::string> names;
    for (const auto& window : windows()) names.push_back(window.first);
    spec.refuse(fmt::format("'{}' is unknown{}", name, suggest(name, names)));
  }
  const Window& window = found->second;
  if (entries.size() == 1 && window.needs_parameter)
    spec.refuse(fmt::format("this needs a number, as in [{}, 8]", name));
  if (entries.size() == 2 && !window.needs_parameter && window.parameter == 0)
    spec.refuse(name + " takes no number");
  const double parameter = entries.size() == 2 ? entries[1].number() : window.parameter;
  if (name == "kaiser" && !(std::abs(parameter) <= 700)) spec.refuse("beta must be at most 700");
  return sampled(window, size, size, parameter);
}

std::vector<double> symmetric_window(const std::string& name, int64_t size, double parameter) {
  return sampled(windows().at(name), size, size - 1, parameter);
}

}  // namespace flowrun
