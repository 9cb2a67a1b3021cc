// Pushes blocks into a running job and pulls its results.
#include <flowrun/flowrun.hpp>
#include <future>
#include <iostream>

int main() {
  flowrun::Job job = flowrun::Job::parse(R"(nodes:
    - {op: read, name: samples, dtype: int16}
    - {op: reduce, by: mean, every: 1000}
    - {op: write, name: means})");
  const flowrun::Inlet inlet = job.inlet("samples");
  const flowrun::Outlet outlet = job.outlet("means");

  flowrun::Engine engine;
  auto running = std::async(std::launch::async, [&] { return engine.run(job); });
  auto pushing = std::async(std::launch::async, [&] {
    for (int16_t level = 1; level <= 3; ++level) {
      const std::vector<int16_t> block(1000, level);
      if (!inlet.push(flowrun::Array::of(block))) break;
    }
    inlet.close();
  });

  while (const std::optional<flowrun::Array> means = outlet.pull()) {
    for (const float mean : means->as<float>()) std::cout << mean << '\n';  // 1 2 3
  }
  pushing.get();
  running.get();
}
