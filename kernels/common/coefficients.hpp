#pragma once

#include "runtime/plan/op.hpp"

namespace flowrun {

// A small array that a job gives to an op, such as a filter's taps.
struct Coefficients {
  Shape shape;
  std::vector<double> re{};
  std::vector<double> im{};  // empty unless they are complex
};

// From nested lists, or from a file beside the job: .npy, or text with a row on each line.
Coefficients load_coefficients(const Node& node, const Field& field);

// The same, for a node that opens nothing else.
inline Coefficients read_coefficients(const Node& node, const Field& field) {
  return node.once([&] { return load_coefficients(node, field); });
}

}  // namespace flowrun
