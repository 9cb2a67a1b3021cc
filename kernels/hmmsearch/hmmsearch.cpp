#include "kernels/hmmsearch/results.hpp"
#include "kernels/hmmsearch/stages.hpp"
#include "kernels/ops.hpp"
#include "runtime/io/paths.hpp"
#include "runtime/plan/binned.hpp"
#include "runtime/plan/ragged.hpp"

namespace flowrun {
namespace {

using hmm::Findings;
using hmm::Search;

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

std::shared_ptr<const Search> read_search(const Node& node) {
  const Args& args = node.args;
  const auto space = [&](const char* key) {
    return args.has(key) ? std::optional{positive(args[key])} : std::nullopt;
  };
  Search search{.models_path = args["models"].text(),
                .targets_path = node.in().ragged->path(),
                .models = nullptr,
                .msv_p = positive(args["F1"]),
                .viterbi_p = positive(args["F2"]),
                .forward_p = positive(args["F3"]),
                .uses_bias = args["bias"].flag(),
                .uses_null2 = args["null2"].flag(),
                .seed = static_cast<u64>(args["seed"].integer(0)),
                .thresholds = {threshold(args, ""), threshold(args, "inc"), threshold(args, "dom"),
                               threshold(args, "incdom")},
                .cutoff = args.has("cut") ? args["cut"].text() : "",
                .targets = space("Z"),
                .domain_targets = space("domZ"),
                .shows_alignments = args["alignments"].flag(),
                .prefers_accessions = args["acc"].flag(),
                .text_width = static_cast<int>(args["textw"].integer(0, 1 << 30))};
  if (search.models_path == "-" && search.targets_path == "-")
    args["models"].refuse("only one of the models and the targets can be standard input");
  if (is_stream(search.models_path))
    require_single_run(node.job.settings, "a pipe can be read only once");
  node.lowering.read_paths.push_back(search.models_path);
  search.models = std::make_shared<std::vector<hmm::Model>>(
      hmm::read_models(search.models_path, node.lowering.stopping));

  for (const hmm::Model& model : *search.models) {
    if (search.cutoff.empty() || model.cutoffs.contains(search.cutoff)) continue;
    throw JobError{{model.at},
                   fmt::format("model '{}' has no {} line to take thresholds from", model.name,
                               search.cutoff)};
  }
  return std::make_shared<Search>(std::move(search));
}

Stream lower(const Node& node) {
  if (!node.in().ragged) throw InputError{"its input must be FASTA, straight from a read"};
  std::vector<hmm::TextOutput> outputs;
  std::vector<std::pair<std::string, Location>> paths;
  for (const auto& [key, format] : {std::pair{"output", hmm::main_text()},
                                    {"tblout", hmm::target_table()},
                                    {"domtblout", hmm::domain_table()}}) {
    const std::optional<Field> path = node.args.find(key);
    if (!path || path->text() == "/dev/null")
      continue;  // formatting can take longer than searching
    outputs.push_back({path->blame([&] { return OutputFile{path->text()}; }), format});
    if (node.args["in_place"].flag()) outputs.back().file.keep_existing_file();
    paths.emplace_back(outputs.back().file.target(), path->item().at);
  }
  const auto& search = node.once([&] {
    std::ranges::copy(paths, std::back_inserter(node.lowering.written_paths));
    return read_search(node);
  });
  const auto findings = std::make_shared<Findings>();
  findings->models = std::vector<hmm::ModelFindings>(search->models->size());
  node.graph.sink(hmm::results_sink(search, findings, std::move(outputs)),
                  add_stages(node, search, findings));
  return node.in();
}

}  // namespace

OpSpec hmmsearch_op() {
  std::vector<Key> keys{
      {"models", Takes::text, "A file of protein profiles, which may be compressed.", "", true},
      {"output", Takes::output, "The file for the main text, or `-` for standard output.", "-"},
      {"tblout", Takes::output, "A file for the table of targets."},
      {"domtblout", Takes::output, "A file for the table of domains."},
      {"in_place", Takes::flag,
       "Puts the finished text into files that exist, rather than replacing them.", "false"},
      {"E", Takes::text, "Reports targets up to this E-value.", "10"},
      {"T", Takes::text, "Reports targets from this score on, instead."},
      {"domE", Takes::text, "Reports domains up to this conditional E-value.", "10"},
      {"domT", Takes::text, "Reports domains from this score on, instead."},
      {"incE", Takes::text, "Counts targets as significant up to this E-value.", "0.01"},
      {"incT", Takes::text, "Counts targets as significant from this score on, instead."},
      {"incdomE", Takes::text, "Counts domains as significant up to this E-value.", "0.01"},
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
      {"seed", Takes::integer, "Seeds the sampling of regions with several domains.", "42"},
      {"alignments", Takes::flag, "Shows alignments in the main text.", "true"},
      {"acc", Takes::flag, "Names models by their accessions in alignments.", "false"},
      {"textw", Takes::integer, "The width of the main text; 0 for no limit.", "120"}};
  std::ranges::copy(interval_keys(), std::back_inserter(keys));
  return {"hmmsearch",
          "Searches FASTA records with protein profiles, and writes what HMMER's `hmmsearch` does.",
          Arity::sink,
          std::move(keys),
          lower,
          true};
}

}  // namespace flowrun
