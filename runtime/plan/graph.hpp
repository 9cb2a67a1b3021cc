#pragma once

#include <flowrun/plan.hpp>
#include <set>

#include "runtime/device/step.hpp"
#include "runtime/io/endpoints.hpp"
#include "runtime/io/scattering.hpp"
#include "runtime/plan/lengths.hpp"
#include "runtime/store/spill.hpp"

namespace flowrun {

class TiledArray;
class TiledSource;

// A flat array that exists in memory, a chunk at a time. It is read from a source or made by a
// step.
struct Value {
  DType dtype;
  int length;
  int64_t frame_size;     // elements for each unit of the length
  std::set<int> nodes{};  // the job's nodes that were fused into it
  Level level{};

  std::shared_ptr<Source> source{};
  bool swapped = false;
  bool external = false;               // it is the user's data, rather than the job's own
  std::shared_ptr<Store> store{};      // behind the source
  std::shared_ptr<Spill> spill{};      // or this
  std::shared_ptr<Spill> guide{};      // that tells the source where to read
  const TiledSource* tiles = nullptr;  // the source, if it must be read in whole bands

  std::shared_ptr<const Step> step{};
  std::vector<Input> inputs{};  // the step's, after stores were put where they are needed
  Place place = Place::cpu;
  Tuning tuning{};

  bool brings_framework() const { return step && step->user.brings_framework; }
};

struct Output {
  int value;
  std::shared_ptr<Sink> sink;
  int node;
  std::shared_ptr<Store> store{};       // that the sink fills
  std::shared_ptr<Spill> spill{};       // that it is
  std::optional<Scattering> scatter{};  // if the value is a stream of tiles
  bool copies = false;                  // into its store, with no host stage
  Place place = Place::cpu;             // where it goes through, if it comes straight from a source

  int whole() const { return scatter ? scatter->whole : value; }  // what the sink gets
  // Returns how many of the bytes weren't a tile's padding.
  int64_t put(int64_t offset, ConstBytes from) const {
    if (scatter) return scatter->put(*sink, offset, from);
    sink->put(offset, from);
    return std::ssize(from);
  }

  bool is_users() const { return !store && !spill; }
};

// A pipe or the like, copied into a store as it arrives.
struct Inflow {
  std::shared_ptr<Feed> feed;
  std::shared_ptr<Store> store;
};

struct NodeSummary {
  std::string label;  // "fft", or "expr power" for a named node
  Location at;
  NodeType type{};
  std::string type_text{};

  std::string text() const { return label + " (" + at.text() + ")"; }
};

// A job after its ops were lowered: the arrays that it needs, and where they go. Values come after
// their inputs. A Builder fills it on the planning thread, and its Plan then owns it. It serves one
// run, since its sinks and stores keep that run's state.
struct Graph {
  Lengths lengths;
  std::vector<Value> values;
  std::vector<Output> outputs;
  std::vector<Inflow> inflows;
  std::vector<NodeSummary> nodes;
  int64_t reserved_host_bytes = 0;
  bool needs_cuda = false;  // a node that was left to `auto` can't run on the CPU
  std::set<int> gpu_only;   // nodes that the CPU can't help with, or that name their device
  std::set<const TiledArray*> in_order;  // that all their readers must take whole and in C order

  std::vector<HostService*> services() const {
    std::vector<HostService*> found;
    for (const Value& value : values) {
      if (value.step && value.step->user.service) found.push_back(value.step->user.service.get());
    }
    return found;
  }

  std::string label(const std::set<int>& fused) const {
    std::string text;
    for (const int node : fused) text += (text.empty() ? "" : " + ") + nodes[node].label;
    return text;
  }
};

}  // namespace flowrun
