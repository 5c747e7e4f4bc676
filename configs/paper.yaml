# The settings of the CorrKG paper, section 4.4. KP20k is fetched from the Hugging Face hub; to use your own files:
#   python train.py --config configs/paper.yaml data.train=my-train.jsonl data.valid=my-valid.jsonl
seed: 0
output_dir: runs/paper
model:
  name: facebook/bart-base
data:
  train: hf://datasets/taln-ls2n/kp20k/train
  valid: hf://datasets/taln-ls2n/kp20k/validation
  normalise: false
train:
  epochs: 20
  batch_size: 48
  learning_rate: 3e-5
  warmup_steps: 2000
  checkpoint_every: 2000
ot:
  weight: 0.1
  masses: attention
