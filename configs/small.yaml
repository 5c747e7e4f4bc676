# Settings at which two CPU cores can run all of the paper's experiments, with `corrkg reproduce`.
output_dir: runs/small
model:
  name: facebook/bart-base
adapter:
  rank: 16
data:
  train: data/acm-cr/data/acm-dl/**/*.bib
  max_source_tokens: 288
  max_target_tokens: 56
  normalise: false
train:
  max_steps: 100
  batch_size: 8
  learning_rate: 1e-3
  warmup_steps: 10
