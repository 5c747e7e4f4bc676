"""Loads and runs a model in transformers and in CTranslate2, as their users would.

As a script, it decodes one text with transformers, which is the baseline for cold-start time:

    python benchmarks/peers.py MODEL_DIR TEXT
"""

import os
import sys
from pathlib import Path

BEAM_COUNT = 50
MAX_NEW_TOKENS = 64
NO_REPEAT_NGRAM_SIZE = 3


def load_transformers_model(directory, dtype="float32"):
    """Return the model in `directory`, with any adapter merged, and its tokenizer."""
    import torch
    from transformers import AutoTokenizer, BartForConditionalGeneration, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    if (Path(directory) / "adapter_config.json").exists():
        from peft import AutoPeftModelForSeq2SeqLM

        model = AutoPeftModelForSeq2SeqLM.from_pretrained(directory).merge_and_unload()
    else:
        model = BartForConditionalGeneration.from_pretrained(directory)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return model.to(device, getattr(torch, dtype)).eval(), AutoTokenizer.from_pretrained(model.name_or_path)


def generate_with_transformers(model, tokenizer, texts, batch_size):
    """Return the beams of each of `texts`. The texts are batched in order of length, to minimize padding."""
    sorted_indices = sorted(range(len(texts)), key=lambda index: len(texts[index]))
    beams_by_index = {}
    for start in range(0, len(texts), batch_size):
        batch_indices = sorted_indices[start : start + batch_size]
        inputs = tokenizer([texts[index] for index in batch_indices], padding=True, return_tensors="pt")
        sequences = model.generate(
            **inputs.to(model.device),
            num_beams=BEAM_COUNT,
            num_return_sequences=BEAM_COUNT,
            max_new_tokens=MAX_NEW_TOKENS,
            no_repeat_ngram_size=NO_REPEAT_NGRAM_SIZE,
            early_stopping=True,
            forced_bos_token_id=model.config.bos_token_id,
        )
        for index, beams in zip(batch_indices, sequences.view(len(batch_indices), BEAM_COUNT, -1), strict=True):
            beams_by_index[index] = tokenizer.batch_decode(beams, skip_special_tokens=True)
    return [beams_by_index[index] for index in range(len(texts))]


def export_merged_model(directory, output_directory):
    """Write the model in `directory`, with its adapter merged, to `output_directory`."""
    model, tokenizer = load_transformers_model(directory)
    model.save_pretrained(output_directory)
    tokenizer.save_pretrained(output_directory)


def convert_to_ctranslate2(merged_directory):
    """Write the model in CTranslate2's format to the subdirectory `converted` of `merged_directory`."""
    import ctranslate2

    ctranslate2.converters.TransformersConverter(str(merged_directory)).convert(str(merged_directory / "converted"))


def list_ctranslate2_settings():
    """Return the candidate (worker count, threads per worker, batch size) for this machine."""
    import ctranslate2

    if ctranslate2.get_cuda_device_count():
        return [(worker_count, 0, batch_size) for worker_count in (1, 2) for batch_size in (8, 32, 128)]
    core_count = len(os.sched_getaffinity(0))
    return [(1, core_count, 4), (core_count, 1, 1), (core_count, 1, 4)]


def load_ctranslate2_translator(merged_directory, dtype, beam_count, settings):
    """Return a function from texts to their beams. CTranslate2 sorts the texts by length itself."""
    import ctranslate2
    import tokenizers

    worker_count, thread_count, batch_size = settings
    tokenizer = tokenizers.Tokenizer.from_file(str(merged_directory / "tokenizer.json"))
    translator = ctranslate2.Translator(
        str(merged_directory / "converted"),
        "auto",
        compute_type=dtype,
        inter_threads=worker_count,
        intra_threads=thread_count,
    )

    def generate_beams(texts):
        results = translator.translate_batch(
            [encoding.tokens for encoding in tokenizer.encode_batch(texts)],
            max_batch_size=batch_size,
            beam_size=beam_count,
            num_hypotheses=beam_count,
            no_repeat_ngram_size=NO_REPEAT_NGRAM_SIZE,
            max_decoding_length=MAX_NEW_TOKENS,
        )
        return [
            tokenizer.decode_batch([list(map(tokenizer.token_to_id, tokens)) for tokens in result.hypotheses])
            for result in results
        ]

    return generate_beams


if __name__ == "__main__":
    print(generate_with_transformers(*load_transformers_model(sys.argv[1]), [sys.argv[2]], batch_size=1)[0])
