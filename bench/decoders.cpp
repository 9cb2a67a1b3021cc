// Times one of the GPU's decoders beside nvCOMP's, on streams that are already on the GPU.
//
//   flowrun-decoder-bench CODEC FILE STREAM_BYTES BATCH_BYTES [LIBNVCOMP]
//
// The file is cut into streams, which the CPU's library compresses. A batch is copies of them, each
// at its own address. Both decoders' results are checked in full, and neither verifies a checksum.
#include <dlfcn.h>
#include <fmt/format.h>

#include <flowrun/errors.hpp>
#include <map>

#include "bench/measure.hpp"
#include "runtime/base/parallel.hpp"
#include "runtime/device/device.hpp"
#include "runtime/io/codecs/tile_tasks.hpp"

namespace flowrun {
namespace {

using decoders::Decompression;

struct Codec {
  TileCodec codec;
  const char* nvcomp_name;
  size_t header_bytes;  // around a stream, which nvCOMP doesn't take
  size_t trailer_bytes;
};

Codec codec_named(const std::string& name) {
  using enum TileCodec::Kind;
  return std::map<std::string, Codec>{{"lz4", {{lz4}, "LZ4", 4, 0}},
                                      {"zstd", {{.kind = zstd, .level = 3}, "Zstd", 0, 0}},
                                      {"deflate", {{.kind = zlib, .level = 4}, "Deflate", 2, 4}}}
      .at(name);
}

class Batch {
 public:
  Batch(const Codec& codec, std::vector<u8> data, int64_t stream_bytes, int64_t batch_bytes)
      : codec_{codec}, data_{std::move(data)}, copies_{ceil_div(batch_bytes, std::ssize(data_))} {
    std::vector<std::vector<u8>> streams(data_.size() / stream_bytes);
    in_parallel(std::ssize(streams), 1, [&](Range one) {
      streams[one.begin] = encode(
          {&codec.codec, 1}, ConstBytes{data_}.subspan(one.begin * stream_bytes, stream_bytes));
    });
    std::vector<u8> packed;
    std::vector<size_t> starts;
    for (const std::vector<u8>& stream : streams) {
      starts.push_back(packed.size());
      packed.insert(packed.end(), stream.begin() + static_cast<int64_t>(codec.header_bytes),
                    stream.end());
      packed.resize(round_up(std::ssize(packed), 16));
    }
    ratio = static_cast<double>(data_.size()) / static_cast<double>(packed.size());
    out_ = allocate(bytes());
    for (int64_t copy = 0; copy < copies_; ++copy) {
      const u8* const stored = upload(packed);
      for (size_t k = 0; k < streams.size(); ++k)
        add(streams[k], stored + starts[k], stream_bytes, out_ + tasks_.size() * stream_bytes);
    }
  }

  double rate_of_ours() {
    const u32 count = tasks_.size();
    const decoders::Decompressions work{tasks_[0].format, upload(tasks_), count,
                                        upload(std::vector<u32>(1))};
    return rate_of([&] {
      lane_->decode(work);
      finish();
    });
  }

  // Its options are 64 bytes, which are zero by default. It runs on the default stream.
  double rate_of_nvcomp(const char* path) {
    struct Options {
      int fields[16];
    };
    using TempSize = int(size_t, size_t, Options, size_t*, size_t, void*);
    using Decompress = int(const u8* const*, const size_t*, const size_t*, size_t*, size_t, void*,
                           size_t, u8* const*, Options, int*, void*);
    void* const library = dlopen(path, RTLD_NOW);
    const auto find = [&](const char* what) {
      const std::string name = fmt::format("nvcompBatched{}Decompress{}", codec_.nvcomp_name, what);
      void* const function = library == nullptr ? nullptr : dlsym(library, name.c_str());
      if (function == nullptr) throw Error{dlerror()};
      return function;
    };
    const auto check = [](int status) {
      if (status != 0) throw Error{fmt::format("nvCOMP failed with status {}", status)};
    };
    const size_t count = tasks_.size();
    const size_t each = bytes() / count;
    size_t temp_bytes = 0;
    check(reinterpret_cast<TempSize*>(find("GetTempSize"))(count, each, {}, &temp_bytes, bytes(),
                                                           nullptr));
    std::vector<u8*> outputs;
    for (const Decompression& task : tasks_) outputs.push_back(task.to);
    const std::vector<size_t> sizes(count, each);
    const auto run = std::bind_front(
        reinterpret_cast<Decompress*>(find("Async")), upload(inputs_), upload(input_sizes_),
        upload(sizes), upload(sizes), count, allocate(static_cast<int64_t>(temp_bytes)), temp_bytes,
        upload(outputs), Options{}, upload(std::vector<int>(count)), nullptr);
    return rate_of([&] {
      check(run());
      platform_.await_owner(out_);
    });
  }

  double ratio;

 private:
  int64_t bytes() const { return copies_ * std::ssize(data_); }

  u8* allocate(int64_t size) { return held_.emplace_back(gpu_->allocate(size + 256)).get(); }

  template <class T>
  T* upload(const std::vector<T>& values) {
    const int64_t size = std::ssize(values) * int64_t{sizeof(T)};
    u8* const to = allocate(size);
    lane_->copy(to, reinterpret_cast<const u8*>(values.data()), size);
    finish();
    return reinterpret_cast<T*>(to);
  }

  void finish() {
    lane_->record(*finished_);
    while (!finished_->done()) continue;
  }

  // `on_gpu` is where the stream starts, after its header.
  void add(ConstBytes stored, const u8* on_gpu, int64_t size, u8* to) {
    const TileTasks::Memory memory{on_gpu - codec_.header_bytes, {to, nullptr}};
    const TileTasks tasks = TileTasks::of({&codec_.codec, 1}, stored, size, memory).value();
    tasks_.emplace_back(tasks.decompressions.at(0)).check = decoders::Check::none;
    inputs_.push_back(on_gpu);
    input_sizes_.push_back(stored.size() - codec_.header_bytes - codec_.trailer_bytes);
  }

  double rate_of(const std::function<void()>& decode) {
    decode();
    lane_->zero(out_, bytes());
    finish();
    const double seconds = limits::least_seconds_for(decode);
    std::vector<u8> got(data_.size());
    for (int64_t copy = 0; copy < copies_; ++copy) {
      lane_->copy(got.data(), out_ + copy * got.size(), std::ssize(got));
      finish();
      if (got != data_) throw Error{"the result is wrong"};
    }
    return static_cast<double>(bytes()) / seconds;
  }

  Codec codec_;
  std::vector<u8> data_;
  int64_t copies_;
  const Platform& platform_ = cuda_platform();
  std::unique_ptr<Accelerator> gpu_ = platform_.open(0);
  std::vector<Memory> held_;
  std::unique_ptr<Event> finished_ = gpu_->make_event(false);
  std::unique_ptr<Lane> lane_ = gpu_->make_lane();
  u8* out_;
  std::vector<Decompression> tasks_;
  std::vector<const u8*> inputs_;
  std::vector<size_t> input_sizes_;
};

}  // namespace
}  // namespace flowrun

int main(int argc, char** argv) try {
  using namespace flowrun;
  if (argc < 5) throw Error{"expected CODEC FILE STREAM_BYTES BATCH_BYTES [LIBNVCOMP]"};
  const limits::File file{argv[2], O_RDONLY};
  std::vector<u8> data(file.size());
  file.read(reinterpret_cast<char*>(data.data()), file.size(), 0);
  Batch batch{codec_named(argv[1]), std::move(data), std::stoll(argv[3]), std::stoll(argv[4])};
  const double ours = batch.rate_of_ours();
  const double theirs = argc > 5 ? batch.rate_of_nvcomp(argv[5]) : 0;
  fmt::print("{{\"ratio\": {}, \"ours\": {}, \"nvcomp\": {}}}\n", batch.ratio, ours, theirs);
} catch (const std::exception& error) {
  fmt::print(stderr, "flowrun-decoder-bench: {}\n", error.what());
  return 1;
}
