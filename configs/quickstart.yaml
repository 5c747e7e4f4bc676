# A short run on a small sample. It exercises every stage of training, and does not produce a useful model.
output_dir: runs/quickstart
model:
  name: facebook/bart-base
data:
  train: examples/train.jsonl
  valid: examples/valid.jsonl
train:
  max_steps: 30
  batch_size: 8
  learning_rate: 1e-4
  warmup_steps: 4
validation:
  every: 30
