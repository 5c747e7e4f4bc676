"""Fine-tune BART with the CorrKG loss in an optax training loop, then decode with beam search and FreqFS.

python examples/fine_tune_bart.py --model facebook/bart-base --steps 100
"""

import argparse
import json
from pathlib import Path

import jax
import numpy as np
import optax
from flax import nnx

from corrkg_jax.freqfs import select_keyphrases
from corrkg_jax.inference import generate_hypotheses
from corrkg_jax.losses import compute_corrkg_loss
from corrkg_jax.models import Bart, Tokenizer


def read_pairs(file_name):
    """Return the sources and the targets of a sample file. A target is a list of keyphrases, separated by ";"."""
    records = [json.loads(line) for line in Path(__file__).with_name(file_name).read_text("utf-8").splitlines()]
    sources = [f"{record['title']}. {record['abstract']}" for record in records]
    return sources, [" " + "; ".join(record["keyphrases"]) for record in records]


@nnx.jit
def run_train_step(model, optimizer, batch, dropout_key):
    def compute_loss(model):
        output = model(*batch, dropout_key=dropout_key)
        return compute_corrkg_loss(output.logits, output.cross_attention, model.embedding_matrix, *batch)

    gradients, metrics = nnx.grad(compute_loss, has_aux=True)(model)
    optimizer.update(model, gradients)
    return metrics


def main(model_name, step_count, learning_rate, batch_size=4):
    model, tokenizer = Bart.from_pretrained(model_name), Tokenizer.from_pretrained(model_name)
    sources, targets = read_pairs("train.jsonl")
    source_ids, source_mask = tokenizer.encode_padded(sources, max_tokens=96)
    target_ids, target_mask = tokenizer.encode_padded(targets, max_tokens=32)

    schedule = optax.warmup_cosine_decay_schedule(0, learning_rate, step_count // 10, step_count)
    optimizer = nnx.Optimizer(model, optax.chain(optax.clip_by_global_norm(1), optax.adamw(schedule)), wrt=nnx.Param)
    rng = np.random.default_rng(0)
    for step in range(1, step_count + 1):
        rows = rng.choice(len(sources), batch_size, replace=False)
        batch = source_ids[rows], target_ids[rows], source_mask[rows], target_mask[rows]
        metrics = run_train_step(model, optimizer, batch, jax.random.key(step))
        if step == 1 or step % 10 == 0:
            print(f"step {step}: nll {metrics['nll']:.3f}, transport {metrics['transport']:.3f}")

    validation_sources, _ = read_pairs("valid.jsonl")
    hypotheses_by_source = generate_hypotheses(model, tokenizer, validation_sources, beams=50)
    for source, hypotheses in zip(validation_sources, hypotheses_by_source, strict=True):
        print(f"{source[:60]}...", [keyphrase.text for keyphrase in select_keyphrases(hypotheses, source)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="facebook/bart-base")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--learning-rate", type=float, default=6e-5)
    arguments = parser.parse_args()
    main(arguments.model, arguments.steps, arguments.learning_rate)
