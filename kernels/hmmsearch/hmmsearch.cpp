
#include "kernels/hmmsearch/calibration.hpp"
#include "kernels/hmmsearch/model_file.hpp"
#include "kernels/hmmsearch/results.hpp"
#include "kernels/hmmsearch/stages.hpp"
#include "kernels/ops.hpp"
#include "runtime/base/arena.hpp"
#include "runtime/base/text.hpp"
#include "runtime/io/paths.hpp"
#include "runtime/plan/binned.hpp"
#include "runtime/plan/host_share.hpp"
#include "runtime/plan/lowering.hpp"
#include "runtime/plan/ragged.hpp"
#include "runtime/plan/sweeps.hpp"

namespace flowrun {
namespace {

using hmm::Findings;
using hmm::Program;
using hmm::Search;

// How much of a search is in memory. Pipelines often start a process for each core, so it depends
// on the threads as well as on the caps.
struct Allowance {
  static constexpr double kTableShare = 1.0 / 8, kSpoolShare = 1.0 / 32;  // of host_memory
  static constexpr int kSpools = 3;  // the models, the hits, and the ranking of those

  explicit Allowance(const Node& node) {
    const Settings& settings = node.job.settings;
    const int64_t threads = settings.threads.value_or(default_threads());
    const auto host = static_cast<double>(node.graph.site().grain.room.host);
    // A sweep with this much for each thread takes a hundred times as long as reading its input.
    const int64_t worthwhile = settings.place == Place::cuda ? 2 * GiB : threads * 16 * MiB;
    tables = std::max(MiB, std::min({worthwhile, static_cast<int64_t>(host * kTableShare),
                                     settings.device_memory.value_or(kNoLimit) / 4}));
    // Ranks must cut the models alike, whatever memory and cores each has.
    if (settings.ranks > 1) tables = 32 * MiB;
    spool = std::min(threads * 8 * MiB, static_cast<int64_t>(host * kSpoolShare));
  }

  StoreSpace new_space(const Node& node) const {
    return {std::make_shared<Budget>(spool), scratch_folder(node.job.settings, node.lowering)};
  }

  int64_t tables;  // of one sweep
  int64_t spool;
};

// What lasts from one sweep to the next.
struct Prepared {
  Allowance allowance;
  std::shared_ptr<Findings> findings;
  std::vector<Range> batches;  // of models, one for each sweep
};

double positive(const Field& field) {
  if (!(field.number() > 0)) field.refuse("must be more than 0");
  return field.number();
}

hmm::Threshold threshold(const Args& args, const std::string& prefix) {
  const std::string e_value = prefix + "E";
  const std::string score = prefix + "T";
  for (const auto& [key, other] : {std::pair{e_value, score}, {e_value, "cut"}, {score, "cut"}}) {
    if (args.has(key) && args.has(other)) args[key].refuse("can't be combined with " + other);
  }
  return {positive(args[e_value]),
          args.has(score) ? std::optional{args[score].number()} : std::nullopt};
}

template <class Names>
size_t place_among(const Names& names, const Field& choice) {
  return std::ranges::find(names, choice.text()) - names.begin();
}

bool is_written(const Args& args, const char* key) {
  const std::optional<Field> path = args.find(key);
  return path && path->text() != "/dev/null";  // formatting can take longer than searching
}

Search search_of(const Node& node) {
  const Args& args = node.args;
  const auto space = [&](const char* key) {
    return args.has(key) ? std::optional{positive(args[key])} : std::nullopt;
  };
  const auto text = [&](const char* key) { return args.has(key) ? args[key].text() : ""; };
  Search search{.program = static_cast<Program>(place_among(hmm::kProgramNames, args["program"])),
                .models_path = args["models"].text(),
                .sequences_path = node.in().ragged->path(),
                .models = nullptr,
                .kernels = {positive(args["F1"]), positive(args["F2"]), positive(args["F3"]),
                            args["bias"].flag(), static_cast<u64>(args["seed"].integer(0))},
                .uses_null2 = args["null2"].flag(),
                .thresholds = {threshold(args, ""), threshold(args, "inc"), threshold(args, "dom"),
                               threshold(args, "incdom")},
                .cutoff = args.has("cut")
                              ? std::optional{place_among(hmm::kCutoffTags, args["cut"])}
                              : std::nullopt,
                .targets = space("Z"),
                .domain_targets = space("domZ"),
                .shows_alignments = args["alignments"].flag(),
                .prefers_accessions = args["acc"].flag(),
                .text_width = static_cast<int>(args["textw"].integer(0, 1 << 30)),
                .alignment_path = text("A"),
                .settings = text("banner"),
                .command = text("command"),
                .keeps_alignments = is_written(args, "A") ||
                                    (is_written(args, "output") && args["alignments"].flag())};
  if (search.program == Program::jackhmmer) {
    constexpr double kStricter = 0.001;
    if (!args.has("incE")) search.thresholds.include.e_value = kStricter;
    if (!args.has("incdomE")) search.thresholds.include_domain.e_value = kStricter;
  }
  if (search.command.empty()) {
    search.command =
        fmt::format("{} {} {}", search.name(), search.models_path, search.sequences_path);
  }
  if (search.scans() && args.has("A")) args["A"].refuse("doesn't apply to hmmscan");
  if (search.models_path == "-" && search.sequences_path == "-")
    args["models"].refuse("only one of the models and the targets can be standard input");
  return search;
}

// None if the models are profiles.
std::optional<hmm::QueryScoring> query_scoring(const Args& args, const Search& search) {
  const auto refuse = [&](const char* key) {
    if (args.has(key)) args[key].refuse(fmt::format("doesn't apply to {}", search.name()));
  };
  if (search.program == Program::hmmsearch || search.program == Program::hmmscan) {
    refuse("popen");
    refuse("pextend");
    return std::nullopt;
  }
  refuse("cut");
  const auto chance = [&](const char* key, double limit) {
    const double value = args[key].number();
    if (value >= 0 && value < limit) return value;
    args[key].refuse(fmt::format("must be at least 0 and less than {}", limit));
  };
  return hmm::QueryScoring{chance("popen", 0.5), chance("pextend", 1), search.kernels.seed};
}

std::shared_ptr<hmm::Library> read_library(const Node& node, const Search& search,
                                           StoreSpace space) {
  const std::optional<hmm::QueryScoring> scoring = query_scoring(node.args, search);
  const std::string path = scoring ? search.models_path : hmm::pressed_or_own(search.models_path);
  if (is_stream(path)) require_single_run(node.job.settings, "a pipe can be read only once");
  node.lowering.read_paths.push_back(path);
  if (path != search.models_path && std::filesystem::exists(search.models_path))
    node.lowering.read_paths.push_back(search.models_path);  // so that no output replaces it
  auto library = std::make_shared<hmm::Library>(std::move(space));
  hmm::read_models(path, scoring, node.lowering.stopping, [&](hmm::Model model) {
    if (search.cutoff && !model.cutoffs[*search.cutoff]) {
      throw JobError{{model.line > 0 ? fmt::format("{}:{}", path, model.line) : path},
                     fmt::format("model '{}' has no {} line of two numbers to take thresholds from",
                                 model.name, hmm::kCutoffTags[*search.cutoff])};
    }
    library->add(std::move(model));
  });
  return library;
}

// Runs of models whose tables are of about one size, and no more than `most` unless one model's
// are. The largest is first, so a search that doesn't fit is refused before any work.
std::vector<Range> batches_of(const hmm::Library& library, int64_t most) {
  const auto bytes_of = [&](int model) { return 320 * (int64_t{library.head(model).nodes} + 32); };
  int64_t left = 0;
  for (int model = 0; model < library.size(); ++model) left += bytes_of(model);
  std::multimap<int64_t, Range, std::greater<>> by_size;
  for (int end = 0; end < library.size();) {
    const int first = end;
    const int64_t even = left / ceil_div(left, most);
    int64_t bytes = bytes_of(end++);
    while (end < library.size() && bytes < even && bytes + bytes_of(end) <= most)
      bytes += bytes_of(end++);
    by_size.emplace(bytes, Range{first, end});
    left -= bytes;
  }
  std::vector<Range> batches;
  for (const auto& entry : by_size) batches.push_back(entry.second);
  return batches;
}

Prepared prepare(const Node& node) {
  const Allowance allowance{node};
  auto search = std::make_shared<Search>(search_of(node));
  search->models = read_library(node, *search, allowance.new_space(node));
  return {allowance, std::make_shared<Findings>(search, allowance.new_space(node)),
          batches_of(*search->models, allowance.tables)};
}

Stream lower_search(const Node& node) {
  if (!node.in().ragged) throw InputError{"its input must be FASTA, straight from a read"};
  std::vector<hmm::TextOutput> outputs;
  std::vector<std::pair<std::string, Location>> paths;
  using enum OutputFile::Existing;
  const OutputFile::Existing existing = node.args["in_place"].flag() ? fill : replace;
  for (const auto& [key, format] : {std::pair{"output", hmm::main_text()},
                                    {"A", hmm::stockholm()},
                                    {"tblout", hmm::target_table()},
                                    {"domtblout", hmm::domain_table()},
                                    {"pfamtblout", hmm::pfam_table()}}) {
    if (!is_written(node.args, key)) continue;
    const Field path = node.args[key];
    outputs.push_back({path.blame([&] { return OutputFile{path.text(), existing}; }), format});
    const OutputFile& file = outputs.back().file;
    const auto is_same = [&](const auto& listed) { return listed.first == file.target(); };
    // Outputs may follow each other on one stream.
    if (file.is_regular() || std::ranges::none_of(paths, is_same))
      paths.emplace_back(file.target(), path.item().at);
  }
  const auto& [allowance, findings, batches] = node.once([&] {
    std::ranges::copy(paths, std::back_inserter(node.lowering.written_paths));
    return prepare(node);
  });
  node.once([] {
    return HostShare{Allowance::kTableShare + Allowance::kSpools * Allowance::kSpoolShare};
  });
  const Sweeps& sweeps =
      node.once([count = batches.size()] { return Sweeps{static_cast<int>(count)}; });
  if (!sweeps.is_last()) outputs.clear();
  node.graph.reserve_host(Allowance::kSpools * allowance.spool +
                          findings->search->models->head_bytes());
  node.graph.sink(hmm::results_sink(findings, std::move(outputs), allowance.new_space(node)),
                  add_stages(node, findings, batches[sweeps.current]));
  return node.in();
}

}  // namespace

OpSpec hmmsearch_op() {
  std::vector<Key> keys{
      {"program",
       Takes::choice,
       "Which of HMMER's programs to stand in for. `jackhmmer` makes one round.",
       "hmmsearch",
       false,
       {hmm::kProgramNames.begin(), hmm::kProgramNames.end()}},
      {"models", Takes::text,
       "A file of protein profiles, or for `phmmer` and `jackhmmer` of query sequences.", "", true},
      {"output", Takes::output, "The file for the main text, or `-` for standard output.", "-"},
      {"A", Takes::output, "A file for the alignment of the significant domains, in Stockholm."},
      {"tblout", Takes::output, "A file for the table of targets."},
      {"domtblout", Takes::output, "A file for the table of domains."},
      {"pfamtblout", Takes::output, "A file for both tables in Pfam's short form."},
      {"in_place", Takes::flag,
       "Puts the finished text into files that exist, rather than replacing them.", "false"},
      {"E", Takes::text, "Reports targets up to this E-value.", "10"},
      {"T", Takes::text, "Reports targets from this score on, instead."},
      {"domE", Takes::text, "Reports domains up to this conditional E-value.", "10"},
      {"domT", Takes::text, "Reports domains from this score on, instead."},
      {"incE", Takes::text,
       "Counts targets as significant up to this E-value; for `jackhmmer`, 0.001.", "0.01"},
      {"incT", Takes::text, "Counts targets as significant from this score on, instead."},
      {"incdomE", Takes::text,
       "Counts domains as significant up to this E-value; for `jackhmmer`, 0.001.", "0.01"},
      {"incdomT", Takes::text, "Counts domains as significant from this score on, instead."},
      {"cut",
       Takes::choice,
       "Takes all thresholds from this line of each model.",
       "",
       false,
       {"GA", "TC", "NC"}},
      {"Z", Takes::text, "The number of targets, for E-values. By default, the true one."},
      {"domZ", Takes::text, "The same for conditional E-values. By default, those reported."},
      {"F1", Takes::text, "The P-value that passes the MSV and bias filters.", "0.02"},
      {"F2", Takes::text, "The P-value that passes the Viterbi filter.", "0.001"},
      {"F3", Takes::text, "The P-value that passes the Forward filter.", "0.00001"},
      {"bias", Takes::flag, "Uses the bias filter.", "true"},
      {"null2", Takes::flag, "Corrects scores for biased composition.", "true"},
      {"popen", Takes::text, "The chance that a gap opens, for a query sequence.", "0.02"},
      {"pextend", Takes::text, "The chance that such a gap goes on.", "0.4"},
      {"seed", Takes::integer,
       "Seeds the sampling of regions with several domains, and the calibration of queries.",
       std::to_string(hmm::kDefaultSeed)},
      {"alignments", Takes::flag, "Shows alignments in the main text.", "true"},
      {"acc", Takes::flag, "Names models by their accessions in alignments.", "false"},
      {"textw", Takes::integer, "The width of the main text; 0 for no limit.", "120"},
      {"banner", Takes::text, "Lines of settings to record at the top of the main text."},
      {"command", Takes::text, "The command line to record at the end of each table."}};
  std::ranges::copy(interval_keys(), std::back_inserter(keys));
  return {"hmmsearch",
          "Searches FASTA records with protein profiles, and writes what HMMER's programs do.",
          Arity::sink,
          std::move(keys),
          lower_search,
          true};
}

}  // namespace flowrun
