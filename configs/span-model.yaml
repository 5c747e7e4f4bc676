# Fine-tunes a BERT-family encoder under a new span head, on labelled documents of your own:
#   python train.py --config span-model model.name=allenai/scibert_scivocab_uncased data.train=mine.csv data.valid=0.1
output_dir: runs/span-model
model:
  name: sentence-transformers/all-MiniLM-L6-v2
head:
  width: 192
  layers: 0
  learning_rate: 1.5e-3
data:
  train: examples/train.jsonl
  short_texts: 0.25
train:
  epochs: 3
  batch_size: 16
  learning_rate: 5e-5
  warmup_steps: 10
  checkpoint_every: 500
