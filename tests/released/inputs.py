"""The inputs from which the stored files were made. A run is identified by its data, so these must not change."""

import json

import numpy as np
import samples
import tiny_models

WORDS = ["wind", "basalt", "coral", "maize", "fjord", "quartz", "tide", "soil", "oak reef", "reef", "dune", "lava"]
CORPUS = [
    "Wind farms and Parkinson's disease.",
    "COX-2 in real-time systems, and wind farms.",
    "Parkinson's disease, an oak, and TCP/IP.",
    "Basalt, COX-2 and oak.",
]
TEXT = "Wind farms, COX-2, Parkinson's disease, a real time system, an oak, TCP/IP, and maize."
PAPER_TEXT = (
    "Organ donation and AIDS. The organization of aid for type 2 diabetes, in 10\u2076 cells. \u00a9 2020 A Press."
)
PAPER_HYPOTHESES = [
    "organ; aids; type; a press",
    "organizations; aid; 106 cells; cell",
    "AIDS; organ donation; zzz zzz; (",
    "type",
]

_DECODE_CALIBRATED = ["decode", "notes.jsonl", "--model=calibrated", "--dtype=float32", "--max-new-tokens=8"]
COMMANDS = {
    "calibrated": ["decode", "gold.jsonl", "--model=calibrated", "--reuse=beams.jsonl"],
    "tfidf": ["extract", "--text", TEXT, "--load=tfidf"],
    "closed-kl": ["extract", "--text", "Wind basalt, and coral maize.", "--load=closed-kl"],
    "paper": ["decode", "--text", PAPER_TEXT, "--model=adapter", "--reuse=paper.jsonl", "--beams=4", "--paper"],
    "span-head": _DECODE_CALIBRATED,
    "span-head-fast": [*_DECODE_CALIBRATED, "--fast"],
    "span-head-reuse": [*_DECODE_CALIBRATED, "--reuse=hypotheses.jsonl"],
}

RUN_CONFIGS = {
    "run": """
        model: {name: base, dtype: float32, dropout: 0}
        adapter: {rank: 2}
        data: {train: data.jsonl, max_source_tokens: 64, max_target_tokens: 32}
        train: {max_steps: 12, batch_size: 4, learning_rate: 0.01, warmup_steps: 2}
        ot: {weight: 0}
    """,
    "head_run": """
        model: {name: adapter, dtype: float32}
        head: {train: alone, width: 16}
        keywords: {count: 50, epochs: 4}
        data: {train: notes.jsonl, max_source_tokens: 128, max_target_tokens: 32}
        train: {max_steps: 12, batch_size: 8, learning_rate: 0.01, warmup_steps: 2}
    """,
    "joint_run": """
        model: {name: calibrated, dtype: float32}
        adapter: {rank: 4}
        head: {learning_rate: 0.002}
        masking: {documents: 0.5}
        data: {train: notes.jsonl, max_source_tokens: 128, max_target_tokens: 32}
        train: {max_steps: 12, batch_size: 4, learning_rate: 0.001, warmup_steps: 2}
        ot: {iterations: 10}
    """,
}


def generate_long_corpus():
    rng = np.random.RandomState(0)
    words = [word for word in WORDS if " " not in word]
    return [" and ".join(" ".join(rng.choice(words, 2)) for _ in range(10)) + "." for _ in range(400)]


def write_inputs(directory):
    tiny_models.write_model(directory / "base")
    tiny_models.write_adapter(directory / "adapter", "base")
    samples.write_records(directory / "data.jsonl", samples.RECORDS)
    samples.write_records(directory / "notes.jsonl", samples.generate_records(24))
    for name, config in RUN_CONFIGS.items():
        (directory / f"{name}.yaml").write_text(f"        output_dir: {name}{config}")
    (directory / "paper.jsonl").write_text(json.dumps({"id": "1", "keyphrases": [], "hypotheses": PAPER_HYPOTHESES}))
    write_gold_and_beams(directory)


def write_gold_and_beams(directory):
    """Write documents whose gold phrases are those of the title, whatever their votes."""
    rng = np.random.RandomState(0)
    gold_records, beam_records = [], []
    for index in range(30):
        words = rng.permutation(WORDS)[:10].tolist()
        votes_by_word = dict(zip(words, rng.randint(5, 45, 10), strict=True))
        title, abstract = ", ".join(words[:5]), ", ".join(words[5:])
        gold_records.append({"id": index, "title": title, "abstract": abstract, "keyphrases": words[:5]})
        hypotheses = ["; ".join(word for word in words if rank < votes_by_word[word]) for rank in range(50)]
        beam_records.append({"id": index, "keyphrases": [], "hypotheses": hypotheses})
    samples.write_records(directory / "gold.jsonl", gold_records)
    samples.write_records(directory / "beams.jsonl", beam_records)
