"""Sample texts and labelled records. Recorded outputs and released runs depend on them, so they must not change."""

import json
from pathlib import Path

import numpy as np

PROJECT_DIRECTORY = Path(__file__).parents[1]
SOURCES = ["Tidal turbines. We measure blade fatigue in fast currents, and predict it from flow data.", "Café noise."]
TARGETS = [" tidal turbines; blade fatigue", " noise"]
TOPIC_BY_WORD = {"Wind": "air", "Basalt": "rock", "Coral": "sea", "Maize": "crop", "Fjord": "ice", "Quartz": "gem"}
RECORDS = [
    {"id": word, "title": word, "abstract": f"On {word.upper()}.", "keyphrases": [topic, word]}
    for word, topic in TOPIC_BY_WORD.items()
]


def generate_records(count, seed=0):
    """Return records labelled with their title (present) and its topic (absent, but present in other records)."""
    rng = np.random.default_rng(seed)
    records = []
    for index in range(count):
        word = rng.choice(list(TOPIC_BY_WORD)).item()
        topic = TOPIC_BY_WORD[word]
        distractor = rng.choice(["oak", "dune", "soil"])
        other_topic = rng.choice(sorted({*TOPIC_BY_WORD.values()} - {topic}))
        abstract = f"We saw the {distractor} and the {word.lower()} by the {other_topic}, as we do on all of our walks."
        records.append({"id": str(index), "title": word, "abstract": abstract, "keyphrases": [word, topic]})
    return records


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
