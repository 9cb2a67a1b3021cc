// HMMER's flags, in the order that its outputs record them in.
#pragma once

#include <array>
#include <string_view>

namespace flowrun::hmm {

// Sets of programs, with a bit for each.
inline constexpr unsigned kSearch = 1, kScan = 2, kPhmmer = 4, kJackhmmer = 8;
inline constexpr unsigned kOfProfiles = kSearch | kScan, kOfQueries = kPhmmer | kJackhmmer;
inline constexpr unsigned kAll = kOfProfiles | kOfQueries;

struct Flag {
  std::string_view name;
  unsigned programs;
  // The keys of `op: hmmsearch` that it sets. Those of a flag that takes no value say to what.
  std::string_view sets;
  // Its line in the banner, in which {0} is its value, {1} that as a number, and {2} what the
  // targets are.
  std::string_view label, shown;
  std::string_view unshown = "";  // a value that gets no line
  std::string_view help = "";     // by default, that of its key

  bool takes_value() const { return sets.find('=') == sets.npos; }
};

// clang-format off
inline constexpr auto kFlags = std::to_array<Flag>({
    {"-N", kJackhmmer, "", "maximum iterations set to:", "{0}", "", "Must be 1: there is one round."},
    {"-o", kAll, "output", "output directed to file:", "{0}"},
    {"-A", kSearch, "A", "MSA of all hits saved to file:", "{0}"},
    {"-A", kOfQueries, "A", "MSA of hits saved to file:", "{0}"},
    {"--tblout", kAll, "tblout", "per-seq hits tabular output:", "{0}"},
    {"--domtblout", kAll, "domtblout", "per-dom hits tabular output:", "{0}"},
    {"--pfamtblout", kAll & ~kJackhmmer, "pfamtblout", "pfam-style tabular hit output:", "{0}"},
    {"--acc", kAll, "acc=true", "prefer accessions over names:", "yes"},
    {"--noali", kAll, "alignments=false", "show alignments in output:", "no", "", "Leaves alignments out of the main text."},
    {"--notextw", kAll, "textw=0", "max ASCII text line length:", "unlimited", "", "Doesn't limit the width of the main text."},
    {"--textw", kAll, "textw", "max ASCII text line length:", "{0}", "120"},
    {"--popen", kOfQueries, "popen", "gap open probability:", "{1:f}", "0.02"},
    {"--pextend", kOfQueries, "pextend", "gap extend probability:", "{1:f}", "0.4"},
    {"--mx", kOfQueries, "", "subst score matrix (built-in):", "{0}", "BLOSUM62", "Must be BLOSUM62."},
    {"-E", kAll, "E", "{2} reporting threshold:", "E-value <= {1:g}", "10.0"},
    {"-T", kAll, "T", "{2} reporting threshold:", "score >= {1:g}"},
    {"--domE", kAll, "domE", "domain reporting threshold:", "E-value <= {1:g}", "10.0"},
    {"--domT", kAll, "domT", "domain reporting threshold:", "score >= {1:g}"},
    {"--incE", kAll, "incE", "{2} inclusion threshold:", "E-value <= {1:g}"},
    {"--incT", kAll, "incT", "{2} inclusion threshold:", "score >= {1:g}"},
    {"--incdomE", kAll, "incdomE", "domain inclusion threshold:", "E-value <= {1:g}"},
    {"--incdomT", kAll, "incdomT", "domain inclusion threshold:", "score >= {1:g}"},
    {"--cut_ga", kOfProfiles, "cut=GA", "model-specific thresholding:", "GA cutoffs"},
    {"--cut_nc", kOfProfiles, "cut=NC", "model-specific thresholding:", "NC cutoffs"},
    {"--cut_tc", kOfProfiles, "cut=TC", "model-specific thresholding:", "TC cutoffs"},
    {"--max", kAll, "F1=1 F2=1 F3=1 bias=false", "Max sensitivity mode:", "on [all heuristic filters off]", "", "Turns the filters off."},
    {"--F1", kAll, "F1", "MSV filter P threshold:       <=", "{1:g}", "0.02"},
    {"--F2", kAll, "F2", "Vit filter P threshold:       <=", "{1:g}", "1e-3"},
    {"--F3", kAll, "F3", "Fwd filter P threshold:       <=", "{1:g}", "1e-5"},
    {"--nobias", kAll, "bias=false", "biased composition HMM filter:", "off", "", "Turns the bias filter off."},
    {"--nonull2", kAll, "null2=false", "null2 bias corrections:", "off", "", "Doesn't correct scores for biased composition."},
    {"-Z", kAll, "Z", "sequence search space set to:", "{1:.0f}"},
    {"--domZ", kAll, "domZ", "domain search space set to:", "{1:.0f}"},
    {"--seed", kAll, "seed", "random number seed set to:", "{0}", "42"},
    {"--qformat", kScan, "", "input seqfile format asserted:", "{0}", "", "Must be fasta."},
    {"--qformat", kOfQueries, "", "query <seqfile> format asserted:", "{0}", "", "Must be fasta."},
    {"--tformat", kSearch, "", "targ <seqfile> format asserted:", "{0}", "", "Must be fasta."},
    {"--tformat", kOfQueries, "", "target <seqdb> format asserted:", "{0}", "", "Must be fasta."},
    {"--cpu", kAll, "", "number of worker threads:", "{0}", "2", "The same as --threads. By default $HMMER_NCPU, or else every core."},
});
// clang-format on

}  // namespace flowrun::hmm
