# Trains the bundled adapter and its span head together, on labelled documents of your own:
#   python train.py --config adapt-joint data.train=mine.csv data.valid=0.1
output_dir: runs/adapt
model:
  name: default
adapter:
  rank: 32
data:
  train: examples/train.jsonl
  max_source_tokens: 384
train:
  epochs: 2
  batch_size: 8
  learning_rate: 3e-4
  warmup_steps: 5
  checkpoint_every: 50
