# A span model of 24 MB on the bundled model's data, for a GPU. Run `corrkg calibrate` afterwards.
# corrkg_jax/default_model/README.md describes the data files.
output_dir: runs/default-small
model:
  name: sentence-transformers/all-MiniLM-L6-v2
  save_int8: true
head:
  width: 192
  layers: 0
  learning_rate: 1.5e-3
keywords:
  from_model: default
data:
  train: [data/acm_cr.jsonl.gz, data/sciences.jsonl.gz]
  valid: [data/sciences_valid.jsonl.gz, data/kp20k_valid_2k.jsonl.gz]
  short_texts: 0.25
train:
  epochs: 3
  batch_size: 64
  learning_rate: 2e-4
  warmup_steps: 300
  checkpoint_every: 3000
  log_every: 100
validation:
  f1_documents: 0
