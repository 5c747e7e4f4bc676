# The first stage of the bundled model's recipe: a LoRA adapter for bart-base, on ACM-CR alone. It is meant for a GPU.
#   git clone https://github.com/boudinfl/acm-cr data/acm-cr
output_dir: runs/default-model
model:
  name: facebook/bart-base
adapter:
  rank: 32
  alpha: 64
data:
  train: data/acm-cr/data/acm-dl/**/*.bib
  max_source_tokens: 288
  max_target_tokens: 56
masking:
  documents: 0.35
  phrases: 0.7
train:
  epochs: 6
  batch_size: 48
  learning_rate: 6e-4
  warmup_steps: 470
