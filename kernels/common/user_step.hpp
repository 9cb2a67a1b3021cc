#pragma once

#include <variant>

#include "kernels/common/halo.hpp"

namespace flowrun {

// What kernels, plugins and lambdas share: they take whole frames of their inputs, through plain
// pointers, and make whole frames.
class UserStep : public Step {
 public:
  struct Operand {
    DType dtype;
    int64_t frame_size;
    bool resident;  // its one frame applies to every frame of the streams
  };

  struct Result {
    DType dtype;
    Shape frame;
    int64_t frames_per_input = 1;
  };

  UserStep(Builder& graph, std::span<const Stream> streams, const Halo& halo, Result result);

  // Adds a step to the graph, and gives its result.
  static Stream add(const Node& node, const std::shared_ptr<UserStep>& step);

  const std::vector<Operand>& operands() const { return operands_; }
  const Result& result() const { return result_; }
  bool has_halo() const { return halo_.frames() > 0; }

 protected:
  // An input after the streams', which is resident whatever they are.
  void add_table(Builder& graph, const Stream& table);

  Range input_frames(const Launch& launch) const {
    return {launch.out.begin / granule, launch.out.end / granule};
  }
  // Where the first of those frames lies in each input, with its halo around it.
  std::vector<const void*> input_pointers(const Launch& launch) const;

 private:
  std::vector<Operand> operands_;
  Halo halo_;
  Result result_;
  int length_;
  StreamAxis axis_;
};

// Says what is still known of a result of the user's code. If that keeps its inputs' frames, it
// has their `kept_axis`.
void describe_users_result(const Node& node, Stream& out, std::optional<StreamAxis> kept_axis);

// One entry of a node's `params`.
struct UserParam {
  std::string name;
  std::string text;
  std::variant<std::monostate, bool, int64_t, double> value{};  // none if it is just text
};

Key user_params_key();
std::vector<UserParam> user_params(const Args& args);

// The names and values of a key that holds a map, in order. None if the key is absent.
std::vector<std::pair<std::string, Field>> entries_of(const Args& args, const std::string& key);

// For code that runs only on a GPU. `reason` says why, if the job forbids one.
void require_cuda(const Node& node, const std::string& reason);

}  // namespace flowrun
