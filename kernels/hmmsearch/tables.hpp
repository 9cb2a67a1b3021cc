#pragma once

#include <mutex>

#include "kernels/hmmsearch/model.hpp"
#include "runtime/device/host_memory.hpp"
#include "runtime/device/step.hpp"
#include "runtime/io/endpoints.hpp"

namespace flowrun::hmm {

// What the kernels are told besides the models. By default, they filter nothing out.
struct KernelOptions {
  double msv_p = 1, viterbi_p = 1, forward_p = 1;
  bool uses_bias = false;
  u64 seed = 0;
};

// Models that are searched together, numbered from 0.
struct ModelBatch {
  std::vector<int> nodes;          // of each
  std::function<Model(int)> load;  // several threads call it at once
  KernelOptions options;
};

// The models' scores as the kernels read them: the filters', or the odds of the later stages. A job
// is lowered several times, so only their layout is worked out until they are asked for.
class TableBlock final : public Source {
 public:
  enum class Kind : u8 { filters, odds };

  TableBlock(ModelBatch models, Kind kind, Place place);

  int64_t bytes() const { return bytes_; }
  const Profile& shape(int model) const { return profiles_[model]; }  // its nodes and depth
  int deepest() const;                                                // of profiles and strips
  int64_t row_bytes() const { return int64_t{sizeof(f32)} * 3 * kLanes * deepest(); }
  const std::vector<Part>& parts() const { return parts_; }
  int model_of(const Part& part, int column) const {
    return members_[part.first_member + column].model;
  }

  // The CPU reads a GPU's block too, for a target too long for any frame.
  const Tables& tables(Place reader);
  void read(int64_t offset, Bytes to) override;

 private:
  int64_t take(int64_t bytes);
  void pack_strips();
  void cut_into_parts();
  Memory build(Place reader) const;

  ModelBatch models_;
  Kind kind_;
  Place place_;
  int64_t bytes_ = 0;
  Tables head_{};
  std::vector<Profile> profiles_;
  std::vector<Strip> strips_;
  std::vector<Member> members_;
  std::vector<Part> parts_;
  std::array<std::once_flag, 2> once_;
  std::array<Memory, 2> built_;
};

}  // namespace flowrun::hmm
