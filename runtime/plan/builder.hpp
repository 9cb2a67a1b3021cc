#pragma once

#include <map>
#include <tuple>

#include "runtime/io/gathered_source.hpp"
#include "runtime/io/picked_source.hpp"
#include "runtime/plan/graph.hpp"
#include "runtime/plan/stream.hpp"
#include "runtime/store/host_stage.hpp"

namespace flowrun {

// How many elements a step may treat as one indivisible piece. It must not change any result.
struct Grain {
  int64_t preferred;
  int64_t most;
  Footprint room;   // in bytes, for an op whose blocks are the better the larger they are
  int sharers = 1;  // the GPUs and ranks that such blocks are dealt out to
  bool several_hosts = false;

  bool operator==(const Grain&) const = default;
};

// The type of a step's or a source's result.
struct StreamType {
  DType dtype;
  Shape frame;
  int length;
};

// All that an op sees of the graph. It lives while one job is lowered, on one thread.
class Builder {
 public:
  // The cost model takes a pipe to be long.
  static constexpr int64_t kGuessedPipeBytes = int64_t{16} << 30;

  struct Site {
    int node;
    Place place;
    Tuning tuning;
    Grain grain;
  };

  explicit Builder(Graph& graph) : graph_{graph} {}

  // What is built from now on belongs to this node.
  void move_to(const Site& site);
  const Site& site() const { return site_; }
  const NodeSummary& summary() const { return graph_.nodes[site_.node]; }
  Lengths& lengths() { return graph_.lengths; }
  const Lengths& lengths() const { return graph_.lengths; }
  // For a node that has no CPU form. The job is then planned again for the GPU.
  void require_cuda() { graph_.needs_cuda = true; }
  void keep_off_cpu() { graph_.gpu_only.insert(site_.node); }
  // Counts memory that a source or a sink holds for itself against `host_memory`.
  void reserve_host(int64_t bytes) { graph_.reserved_host_bytes += bytes; }

  Stream source(std::shared_ptr<Source> from, const StreamType& type, bool swapped = false);
  // `elements` is the rule from the bytes that have arrived to the elements that they hold.
  Stream feed(std::shared_ptr<Feed> from, DType dtype, bool swapped, const Lengths::Rule& elements,
              int64_t guessed_bytes = kGuessedPipeBytes);
  // Constants, as a result with no stream axis.
  Stream table(std::span<const double> numbers, Reg type, const Shape& shape);
  Stream table(std::shared_ptr<Source> from, DType dtype, const Shape& shape);

  // Tiled arrays, which ops reach through kernels/common/tiled.hpp. Equal sources share a value.
  Stream tiles(const TiledSource& source, const StreamType& type, bool swapped);
  // What `make` gave when it was first asked for this source.
  Stream in_c_order(const TiledSource& source, const StreamType& type, bool swapped,
                    const std::function<Stream()>& make);
  bool has_tiles() const { return !in_c_order_.empty(); }
  // The source that such a value came from, if its readers may take it in another order.
  const TiledSource* movable_tiles(int value) const;
  bool is_swapped(const TiledArray& array) const { return swapped_.contains(&array); }

  // The stream whose flat element i is `in`'s element view.at(i). With `guarded`, those outside
  // `in` are zero.
  Stream view(const Stream& in, const Access& view, int length, bool guarded = false);
  // Rounds, saturates and counts what was clipped. A type narrower than a byte is left unpacked.
  Stream convert(const Stream& in, DType to);
  // The same stream, loaded from a buffer that holds it in its own dtype.
  Stream materialize(const Stream& in);
  // For a stream that several segments read. If it is costly, it is computed once, into a ring.
  Stream cache_if_costly(const Stream& in);
  // For a step with large blocks. If the stream is made from far more data, a ring spares that data
  // from coming in chunks so much larger still.
  Stream decouple(const Stream& in);
  // What `make` gave when a node first asked for this `work` on this stream.
  Stream shared(const Stream& in, const std::string& work, const std::function<Stream()>& make);
  // How a step names such a buffer.
  Input input(const Stream& in, Reach reach) { return {materialize(in).backing, reach}; }

  // `fused` are the streams whose expressions the step computes itself. A step whose output length
  // varies is given its greatest length, and returns a stream with the true one.
  Stream step(std::shared_ptr<const Step> step, const StreamType& type,
              const std::set<int>& fused = {});
  // The host stage must append exactly a stream of `type`.
  Stream through_host(const Stream& in, std::shared_ptr<SerialHostStage> stage,
                      const StreamType& type);
  // The host stage puts any number of frames in `store`; about `guess`.
  Stream through_host(const Stream& in, std::shared_ptr<SerialHostStage> stage,
                      std::shared_ptr<Store> store, DType dtype, const Shape& frame, int64_t guess);

  // Whether the stream can be read in any order where it is.
  bool is_seekable(const Stream& in) const;
  // Whether to cut a stream as for a disk. Hosts must cut alike, whatever each has cached.
  bool is_on_disk(const Stream& in) const;
  // Keeps the whole stream for the next pass, where it is seekable.
  Stream spill(const Stream& in);
  Stream seekable(const Stream& in) { return is_seekable(in) ? in : spill(in); }
  // What a seekable stream is read from. Its dtype is the stored one.
  const Value& origin(const Stream& seekable) const { return graph_.values[seekable.backing]; }
  // Runs of the origin's bytes, as a seekable stream of other frames. `runs` may read a `guide`,
  // which is spilled.
  Stream gather(const Stream& seekable, GatheredSource::Runs runs, const Shape& frame, int length,
                const Stream* guide = nullptr);
  // The reverse: an array that is put together from runs of `tiles`, in a spill unless it is only
  // written.
  Stream scatter(const Stream& tiles, GatheredSource::Runs runs, const Shape& frame, int length);
  // Frames first + k * step, modulo the length if `wrap`. `first` gets the input's final length.
  Stream pick(const Stream& in, const std::function<int64_t(int64_t)>& first, int64_t step,
              bool wrap, int length);

  void sink(std::shared_ptr<Sink> to, const Stream& from);

 private:
  int add(Value value);
  Stream stream_of(int value, Shape frame) const;
  Stream stream_of(int value, const Stream& like) const;
  int add_step(std::shared_ptr<const Step> step, const StreamType& type,
               const std::set<int>& fused);
  std::shared_ptr<Store> add_store(int value, std::shared_ptr<SerialHostStage> stage,
                                   std::shared_ptr<Store> store = std::make_shared<Store>());
  int stored(int value);
  bool is_much_reduced(int value) const;
  int add_spill(int from, int64_t frame_size, int length);
  Stream read_through(const Stream& seekable, std::shared_ptr<Source> source, const Shape& frame,
                      int length);

  Graph& graph_;
  Site site_{};
  std::map<std::tuple<const ExprNode*, const ExprNode*, DType, int, int64_t, Place>,
           std::pair<Number, int>>
      materialized_;
  std::map<std::tuple<const ExprNode*, const ExprNode*, int, Shape, Place, std::string>,
           std::pair<Number, Stream>>
      shared_;
  std::map<int, int> stored_;
  std::map<int, int> spilled_;
  std::map<int, std::shared_ptr<const TiledSource>> in_c_order_;
  std::set<const TiledArray*> swapped_;
};

}  // namespace flowrun
