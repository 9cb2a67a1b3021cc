// MPI's default error handler ends every rank, so no result is checked here.
#include <mpi.h>

#include <vector>

#include "runtime/cluster/transport.hpp"

namespace flowrun {
namespace {

class Mpi final : public Transport {
 public:
  Mpi() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    MPI_Type_contiguous(kUnit, MPI_BYTE, &unit_);
    MPI_Type_commit(&unit_);
  }
  ~Mpi() override {
    MPI_Type_free(&unit_);
    MPI_Finalize();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void send(Envelope to, std::shared_ptr<const void> data) override {
    Leaving& message = leaving_.emplace_back();
    message.data = std::move(data);
    MPI_Isend(message.data.get(), units(to), unit_, to.peer, to.kind, MPI_COMM_WORLD,
              &message.request);
  }

  bool sending() override {
    for (Leaving& message : leaving_) {
      int left = 0;
      MPI_Test(&message.request, &left, MPI_STATUS_IGNORE);
    }
    std::erase_if(leaving_,
                  [](const Leaving& message) { return message.request == MPI_REQUEST_NULL; });
    return !leaving_.empty();
  }

  // Open MPI looks before it polls the network, so what a first probe brings in shows in a second.
  std::optional<Envelope> waiting() override {
    int found = 0;
    MPI_Status status;
    for (int probe = 0; probe < 2 && found == 0; ++probe)
      MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &status);
    if (found == 0) return std::nullopt;
    int count = 0;
    MPI_Get_count(&status, unit_, &count);
    return Envelope{status.MPI_SOURCE, status.MPI_TAG, count * kUnit};
  }

  void receive(Envelope from, void* data) override {
    MPI_Recv(data, units(from), unit_, from.peer, from.kind, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }

 private:
  struct Leaving {
    MPI_Request request = MPI_REQUEST_NULL;
    std::shared_ptr<const void> data;
  };

  static int units(Envelope envelope) { return static_cast<int>(envelope.bytes / kUnit); }

  int rank_ = 0;
  int size_ = 0;
  MPI_Datatype unit_{};
  std::vector<Leaving> leaving_;
};

}  // namespace
}  // namespace flowrun

flowrun::Transport* flowrun_start_mpi() {
  int granted = MPI_THREAD_SINGLE;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted);
  return granted >= MPI_THREAD_SERIALIZED ? new flowrun::Mpi : nullptr;
}
