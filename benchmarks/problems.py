"""Generate transport problems like those of training: BART's embeddings of real abstracts and of their keyphrases.

    python benchmarks/problems.py LABELLED.jsonl --output problems.npz

Each has 256 source tokens and 32 target tokens, taken from consecutive documents. As in the transport loss, the source
masses are the last layer's cross-attention, and the targets are the expected embeddings. POT computes the optima.
"""

from functools import partial
from itertools import islice
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import ot
from harness import create_parser

from corrkg_jax import read_documents
from corrkg_jax.losses import compute_attention_masses, compute_cosine_cost, compute_expected_embeddings
from corrkg_jax.models import Bart, ModelBundle
from corrkg_jax.text.model_format import TextFormat

SOURCE_LENGTH = 256
TARGET_LENGTH = 32
DOCUMENTS_PER_PROBLEM = 8


@partial(jax.jit, static_argnums=0)
def compute_problem(config, weights, source_ids, target_ids):
    """Return the cost and the source masses for one unpadded source and target."""
    model = Bart(config, weights)
    output = model(source_ids[None], target_ids[None])
    target_embeddings = compute_expected_embeddings(output.logits, model.embedding_matrix)
    cost = compute_cosine_cost(model.embed_tokens(source_ids[None]), target_embeddings)
    return cost[0], compute_attention_masses(output.cross_attention)[0]


def iterate_token_pairs(tokenizer, documents):
    """Yield the source and target token ids of each group of consecutive `documents` that fills both lengths."""
    text_format = TextFormat()
    for start in range(len(documents)):
        group = documents[start : start + DOCUMENTS_PER_PROBLEM]
        source_text = " ".join(text_format.format_source(document.title, document.abstract) for document in group)
        phrases = [phrase for document in group for phrase in text_format.order_target_phrases(document)]
        (source,) = tokenizer.encode([source_text], SOURCE_LENGTH)
        (target,) = tokenizer.encode([text_format.format_target(phrases)], TARGET_LENGTH)
        if source.is_truncated and target.is_truncated:
            yield jnp.asarray(source.token_ids), jnp.asarray(target.token_ids)


def main():
    parser = create_parser(__doc__)
    parser.add_argument("documents", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--count", type=int, default=1024)
    parser.add_argument("--output", type=Path, required=True)
    options = parser.parse_args()
    bundle = ModelBundle.load(options.model).merge_adapter()
    weights = jax.device_put(bundle.weights)
    documents = list(read_documents(options.documents, labelled=True))

    token_pairs = islice(iterate_token_pairs(bundle.tokenizer, documents), options.count)
    problems = [compute_problem(bundle.config, weights, *token_pair) for token_pair in token_pairs]
    costs, source_masses = map(np.stack, zip(*problems, strict=True))
    costs = costs.astype(np.float16)  # Half precision keeps the file small.
    exact_distances = [
        ot.emd2(mu / mu.sum(), ot.unif(TARGET_LENGTH), cost)
        for cost, mu in zip(costs.astype(float), source_masses.astype(float), strict=True)
    ]
    np.savez_compressed(options.output, cost=costs, mu=source_masses, exact=exact_distances)


if __name__ == "__main__":
    main()
