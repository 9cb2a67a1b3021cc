// A job built in code, with an op from a lambda, from one array to another.
#include <flowrun/flowrun.hpp>
#include <iostream>

int main() {
  const std::vector<float> x{1, 2, 3, 4};

  flowrun::Job job;
  job.define("square", {.run = [](const flowrun::Chunk& chunk) {
               const auto* in = static_cast<const float*>(chunk.in[0]);
               auto* out = static_cast<float*>(chunk.out);
               for (int64_t i = 0; i < chunk.elements; ++i) out[i] = in[i] * in[i];
             }});
  job.add("read", {{"name", "x"}}).add("square").add("scan").add("write", {{"name", "y"}});
  job.read_from("x", flowrun::Array::of(x)).collect("y");

  flowrun::Engine{}.run(job);
  const flowrun::Array result = job.result("y");
  for (const float y : result.as<float>()) std::cout << y << '\n';  // 1 5 14 30
}
