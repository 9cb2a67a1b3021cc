# The GC share and melting temperature of each DNA sequence in a FASTA file, in the file's order.
# flowrun graphs/melting.yaml input=contigs.fa.gz
params:
  input: null
  sodium: 0.05 # mol/l
  longest: 1MiB
  output: melting.npy
nodes:
  - {op: read, path: $input, format: fasta}
  - op: kernel
    source: melting.cu
    entry: melting
    params: {sodium: $sodium}
    dtype: float32
    frame: [2]
    longest: $longest
  - {op: write, path: $output}
