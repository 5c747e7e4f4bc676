# One epoch on Inspec's training documents: a real run that two CPU cores finish in minutes.
output_dir: runs/inspec
data:
  train: hf://datasets/taln-ls2n/inspec/train
train:
  epochs: 1
  batch_size: 8
  learning_rate: 6e-5
  warmup_steps: 10
