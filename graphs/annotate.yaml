# The protein families in a proteome, by each profile's own gathering threshold.
# flowrun graphs/annotate.yaml models=Pfam-A.hmm.gz input=proteome.faa
params:
  models: null
  input: null
  output: domains.txt
nodes:
  - {op: read, path: $input, format: fasta}
  - {op: hmmsearch, models: $models, cut: GA, output: /dev/null, domtblout: $output}
