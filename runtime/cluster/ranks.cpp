#include "runtime/cluster/ranks.hpp"

#include <sched.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <filesystem>
#include <set>
#include <utility>

namespace flowrun {

using namespace std::chrono_literals;

namespace {

// A scheduler hides GPUs by that variable, or by denying their device files. Asking the driver
// would start it.
size_t hash_of_visible_gpus() {
  const char* listed = std::getenv("CUDA_VISIBLE_DEVICES");
  std::set<std::string> names{listed != nullptr ? listed : "all"};
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator{"/dev", absent}) {
    const std::string name = entry.path().filename();
    if (name.starts_with("nvidia") && std::isdigit(name[6]) != 0 &&
        access(entry.path().c_str(), R_OK) == 0)
      names.insert(name);
  }
  std::string all;
  for (const std::string& name : names) all += name + " ";
  return std::hash<std::string>{}(all);
}

}  // namespace

Ranks::Ranks(std::unique_ptr<Transport> transport, std::atomic<bool>& stop)
    : transport_{std::move(transport)},
      stop_{stop},
      peers_(size_),
      thread_{[this](const std::stop_token& token) { serve(token); }} {}

void Ranks::run(const std::function<void()>& work) {
  std::exception_ptr error;
  try {
    find_neighbours();
    work();
  } catch (const Cancelled&) {
    const std::scoped_lock lock{mutex_};
    if (std::ranges::none_of(peers_, &Peer::failed)) error = std::current_exception();
  } catch (...) {
    error = std::current_exception();
  }
  const bool all_left = await_farewells(error != nullptr);
  if (!all_left) {
    // Ending MPI would wait for them. The launcher ends them once this process has gone.
    thread_ = {};
    std::ignore = transport_.release();
    std::rethrow_exception(error ? error : std::make_exception_ptr(Error{"another rank failed"}));
  }
  for (bool sent = false; !sent; std::this_thread::yield()) {
    const std::scoped_lock lock{mutex_};
    sent = outbox_.empty();
  }
  thread_ = {};
  while (transport_->sending()) std::this_thread::yield();
  transport_.reset();
  if (error && std::none_of(peers_.begin(), peers_.begin() + rank_, std::mem_fn(&Peer::failed)))
    std::rethrow_exception(error);
}

// Messages keep their order, so once a rank has all verdicts, it will hear no more of this part.
std::exception_ptr Ranks::attempt(const std::function<void(const std::atomic<bool>&)>& part) {
  constexpr char kBadInput = 'i';
  std::string own;
  try {
    part(stop_attempt_);
  } catch (const Cancelled&) {
    if (stop_) throw;
  } catch (const DeviceError&) {
    throw;  // a fault breaks the GPU for all that follows
  } catch (const Error& error) {
    own = (dynamic_cast<const InputError*>(&error) != nullptr ? kBadInput : ' ') +
          std::string{error.what()};
  }
  std::string first;
  for (const std::string& found : exchange(verdict, std::move(own))) {
    if (first.empty()) first = found;
  }
  {
    const std::scoped_lock lock{mutex_};
    stop_attempt_ = has_attempt_failed();
  }
  if (first.empty()) return nullptr;
  if (first[0] == kBadInput) return std::make_exception_ptr(InputError{first.substr(1)});
  return std::make_exception_ptr(Error{first.substr(1)});
}

bool Ranks::has_attempt_failed() const {
  return std::ranges::any_of(peers_, [](const Peer& peer) {
    const auto found = std::ranges::find(peer.notes, verdict, &Note::kind);
    return found != peer.notes.end() && !found->text.empty();
  });
}

// After a failure, a rank may be dead or stuck, so the wait is bounded.
bool Ranks::await_farewells(bool failed) {
  constexpr auto kPatience = 10s;
  tell_others(farewell, failed ? "failed" : "");
  std::unique_lock lock{mutex_};
  peers_[rank_] = {{}, {}, true, failed};
  const auto all_left = [&] { return std::ranges::all_of(peers_, &Peer::left); };
  while (!all_left() && !failed && !stop_) heard_.wait_for(lock, 50ms);
  return heard_.wait_for(lock, kPatience, all_left);
}

void Ranks::find_neighbours() {
  struct Seat {
    std::array<char, HOST_NAME_MAX + 1> host;
    cpu_set_t cores;
    size_t gpus;
  } own{};
  own.gpus = hash_of_visible_gpus();
  gethostname(own.host.data(), HOST_NAME_MAX);
  if (const char* name = std::getenv("FLOWRUN_HOST"))
    std::strncpy(own.host.data(), name, HOST_NAME_MAX);
  sched_getaffinity(0, sizeof own.cores, &own.cores);
  neighbours_ = {0, 0, 0, 0, false};
  const std::vector<Seat> seats = gather(own);
  for (int rank = 0; rank < size_; ++rank) {
    const bool here = seats[rank].host == own.host;
    neighbours_.several_hosts |= !here;
    neighbours_.count += here ? 1 : 0;
    neighbours_.on_same_cores += here && CPU_EQUAL(&seats[rank].cores, &own.cores) ? 1 : 0;
    const bool same_gpus = here && seats[rank].gpus == own.gpus;
    neighbours_.on_same_gpus += same_gpus ? 1 : 0;
    neighbours_.rank_on_gpus += same_gpus && rank < rank_ ? 1 : 0;
  }
}

void Ranks::tell_others(Kind kind, std::string text) {
  Archive archive;
  archive(text);
  const auto padded = std::make_shared<std::string>(std::move(archive.bytes()));
  padded->resize(round_up(std::ssize(*padded), Transport::kUnit));
  const std::scoped_lock lock{mutex_};
  for (int peer = 0; peer < size_; ++peer) {
    if (peer == rank_) continue;
    outbox_.emplace_back(Transport::Envelope{peer, kind, std::ssize(*padded)},
                         std::shared_ptr<const void>{padded, padded->data()});
  }
  urgent_ = true;
  urged_.notify_one();
}

// A rank whose attempt has ended sends no more notes for it, and those that it did send are void.
std::vector<std::string> Ranks::exchange(Kind kind, std::string own) {
  tell_others(kind, own);
  std::unique_lock lock{mutex_};
  peers_[rank_].notes.push_back({kind, std::move(own)});
  std::vector<std::string> all;
  for (Peer& peer : peers_) {
    while (peer.notes.empty() || peer.notes.front().kind != kind) {
      if (stop_ || (kind == note && !peer.notes.empty())) throw Cancelled{};
      if (!peer.notes.empty()) {
        peer.notes.pop_front();
        continue;
      }
      if (peer.left) throw Error{"a rank left before its job was done; this is a bug in flowrun"};
      heard_.wait_for(lock, 50ms);
    }
    all.push_back(std::move(peer.notes.front().text));
    peer.notes.pop_front();
  }
  urgent_ = false;
  return all;
}

std::vector<std::string> Ranks::exchange_aside(std::string own, const std::stop_token& stop) {
  tell_others(aside, own);
  std::unique_lock lock{mutex_};
  peers_[rank_].asides.push_back(std::move(own));
  std::vector<std::string> all;
  for (Peer& peer : peers_) {
    if (!heard_.wait(lock, stop, [&] { return !peer.asides.empty(); })) throw Cancelled{};
    all.push_back(std::move(peer.asides.front()));
    peer.asides.pop_front();
  }
  urgent_ = false;
  return all;
}

void Ranks::send(int to, Memory data, int64_t bytes) {
  const std::scoped_lock lock{mutex_};
  outbox_.emplace_back(Transport::Envelope{to, message, bytes}, std::move(data));
}

void Ranks::listen(Listener listener) {
  const std::scoped_lock lock{listener_mutex_, mutex_};
  listener_ = std::move(listener);
  for (Peer& peer : peers_) peer.asides.clear();
}

// MPI can only be polled. While chunks stream, others in flight hide a long nap, and the core is
// better spent on them.
void Ranks::serve(const std::stop_token& stop) {
  decltype(outbox_) leaving;
  for (bool busy = false; !stop.stop_requested();) {
    {
      std::unique_lock lock{mutex_};
      if (!busy && (outbox_.empty() || !urgent_)) urged_.wait_for(lock, urgent_ ? 100us : 1000us);
      leaving.swap(outbox_);
    }
    if (stop_) stop_attempt_ = true;
    for (auto& [to, data] : leaving) transport_->send(to, std::move(data));
    leaving.clear();
    busy = false;
    for (int count = 0; count < size_; ++count) {
      const std::optional<Transport::Envelope> from = transport_->waiting();
      if (!(busy = from.has_value())) break;
      receive(*from);
    }
    transport_->sending();
    if (const std::scoped_lock lock{listener_mutex_}; listener_.tick) listener_.tick();
  }
}

void Ranks::receive(Transport::Envelope from) {
  bool taken = false;
  if (const std::scoped_lock lock{listener_mutex_}; from.kind == message && listener_.take) {
    listener_.take(from.bytes, [&](u8* to) {
      transport_->receive(from, to);
      taken = true;
    });
  }
  if (taken) return;
  std::string bytes(from.bytes, '\0');
  transport_->receive(from, bytes.data());
  if (from.kind == message) return;
  size_t length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  std::string text = bytes.substr(sizeof length, length);
  const std::scoped_lock lock{mutex_};
  Peer& peer = peers_[from.peer];
  if (from.kind == aside) {
    peer.asides.push_back(std::move(text));
  } else if (from.kind != farewell) {
    if (from.kind == verdict && !text.empty()) stop_attempt_ = true;
    peer.notes.push_back({static_cast<Kind>(from.kind), std::move(text)});
  } else {
    peer.left = true;
    peer.failed = !text.empty();
    if (peer.failed) stop_ = true;
  }
  heard_.notify_all();
}

}  // namespace flowrun
