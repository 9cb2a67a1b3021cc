// From a job's text to its plan. Nothing is run, and no file of the job's choosing is opened.
#include "apps/lib/registry.hpp"
#include "runtime/job/jobs.hpp"
#include "runtime/plan/planner.hpp"
#include "tests/fuzz/fuzz.hpp"

void parse(const std::string& bytes) {
  using namespace flowrun;
  static const Registry kOps = [] {
    Registry ops = builtin_ops();
    std::erase_if(ops, [](const OpSpec& op) {
      return std::ranges::any_of(op.keys, [](const Key& key) {
        return key.name == "source" || key.name == "library" || key.name == "models" ||
               key.name == "stack";
      });
    });
    return ops;
  }();
  if (parse_yaml(bytes, "job.yaml").find("each") != nullptr) return;
  const JobSource source{bytes, "job.yaml"};
  JobSpec job = Jobs{source}.front();
  for (const Item& node : job.nodes) {
    for (const char* key : {"taps", "weights", "sos"}) {
      if (node.find(key) != nullptr && node.find(key)->form == Item::Form::scalar) return;
    }
  }
  const auto zero = [](const auto&...) { return EarlyResult{{}, {0}}; };
  Planner planner{
      job, wire(job, kOps), 2, {kNoLimit, kNoLimit}, {.stopping = {}, .compute_early = zero}};
  describe(planner.plan(job.settings.place.value_or(Place::cpu), {64 * MiB, 64 * MiB}));
}
