# Adapts the bundled model's span head to a few hundred labelled documents of your own, in minutes on a laptop:
#   python train.py --config adapt data.train=mine.csv data.valid=0.1
output_dir: runs/adapt
model:
  name: default
head:
  train: alone
data:
  train: examples/train.jsonl
train:
  epochs: 4
  batch_size: 8
  learning_rate: 1e-4
  warmup_steps: 5
  checkpoint_every: 200
