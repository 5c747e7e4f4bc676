# The second stage of the bundled model's recipe: a span head on the frozen adapter, and the keyword classifier.
# corrkg_jax/default_model/README.md describes the two data files.
output_dir: runs/default-head
model:
  name: runs/default-model/model
head:
  train: alone
keywords:
  count: 28000
data:
  train: [data/acm_cr.jsonl.gz, data/sciences.jsonl.gz]
  most_documents: 48000
  max_source_tokens: 448
train:
  epochs: 3
  batch_size: 32
  learning_rate: 1.5e-3
  warmup_steps: 200
  weight_decay: 0.05
  checkpoint_every: 500
