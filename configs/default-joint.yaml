# An optional third stage, which the bundled weights do not include: trains the adapter and the span head jointly, on a GPU.
# Run `corrkg calibrate` afterwards.
seed: 1
output_dir: runs/default-joint
model:
  name: runs/default-head/model
adapter:
  rank: 32
  alpha: 64
head:
  train: joint
  weight: 0.3
  learning_rate: 4e-4
data:
  train: [data/acm_cr.jsonl.gz, data/sciences.jsonl.gz]
  valid: [data/sciences_valid.jsonl.gz, data/kp20k_valid_2k.jsonl.gz]
  max_source_tokens: 448
  max_target_tokens: 56
masking:
  documents: 0.2
train:
  epochs: 4
  batch_size: 64
  learning_rate: 6e-4
  warmup_steps: 200
  checkpoint_every: 2000
  log_every: 50
validation:
  f1_documents: 0
