#pragma once

#include <optional>

#include "runtime/device/step.hpp"
#include "runtime/io/io_mode.hpp"
#include "runtime/job/keys.hpp"

namespace flowrun {

enum class Transfer : std::uint8_t { automatic, pinned, pageable, mapped };
enum class Scheme : std::uint8_t { shared, single, paired };
enum class Decode : std::uint8_t { automatic, cpu, device };

// A job's `runtime` block. What is unset is left to the planner.
struct Settings {
  std::optional<Place> place;
  std::vector<int> gpus;  // as they were named; with none, one is chosen
  bool all_gpus = false;
  bool cpu_helps = false;  // it takes chunks beside the GPUs
  Scheme scheme = Scheme::shared;
  std::optional<int64_t> device_memory;
  std::optional<int64_t> host_memory;
  std::optional<int64_t> chunk;
  std::optional<int> in_flight;
  std::optional<int> threads;
  Tuning tuning;
  bool synchronous = false;
  IoMode io = IoMode::automatic;
  bool io_uring = true;
  Transfer transfer = Transfer::automatic;
  Decode decode = Decode::automatic;
  double latency = 0;
  std::string scratch;
  std::optional<double> checkpoint;  // seconds between them; 0 for none

  // How the job was started.
  int ranks = 1;
  bool several_hosts = false;
  bool may_map = false;             // its inputs, since the process may end if one shrinks
  bool trial = false;               // it runs only in part, to be timed
  int64_t record_bytes = kNoLimit;  // of FASTA, after which a trial takes its input to end

  int first_gpu() const { return gpus.empty() ? 0 : gpus[0]; }
  // `host_memory`, or else half of what is free now, which takes a while to look up.
  int64_t host_cap() const;
};

// Throws InputError, with the reason, if the job is split across ranks or is a trial.
void require_single_run(const Settings& settings, std::string_view reason);

const std::vector<Key>& runtime_keys();
std::span<const Key> tuning_keys();  // those that a node may also have

Settings parse_settings(const Item& runtime);
Tuning parse_tuning(const Args& args, Tuning fallback);

}  // namespace flowrun
