"""Records the outputs of transformers, PEFT and bert-score, so that the tests need no PyTorch.

Run `python tests/record_references.py [FILE ...]` with the `peers` extra installed, where each FILE is a name in
tests/recorded. The default is all of them.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import tiny_models
from samples import SOURCES, TARGETS

SAMPLED_LOGIT_COUNT = 64
IGNORED_LABEL = -100


def sample_logit_columns(logits):
    return logits[:, :: logits.shape[1] // SAMPLED_LOGIT_COUNT]


def load_transformers_model(name):
    """Return the PyTorch BART `name`, with any adapter merged, and its tokenizer."""
    from peft import AutoPeftModelForSeq2SeqLM
    from transformers import AutoTokenizer, BartForConditionalGeneration

    if (Path(name) / "adapter_config.json").exists():
        model = AutoPeftModelForSeq2SeqLM.from_pretrained(name, attn_implementation="eager").merge_and_unload()
    else:
        model = BartForConditionalGeneration.from_pretrained(name, attn_implementation="eager")
    return model.eval(), AutoTokenizer.from_pretrained(model.name_or_path)


def run_transformers_forward(model, tokenizer, source, target):
    source_ids, target_ids = (tokenizer(text, return_tensors="pt").input_ids for text in (source, target))
    output = model(input_ids=source_ids, labels=target_ids, output_attentions=True)
    tensors = {
        "source": source_ids[0],
        "target": target_ids[0],
        "logits": output.logits[0],
        "attention": output.cross_attentions[-1][0],
        "loss": output.loss,
    }
    return {name: tensor.detach().numpy() for name, tensor in tensors.items()}


def compute_transformers_gradients(model, tokenizer):
    """Return the loss on the samples as one padded batch, and its gradient for each parameter."""
    source, target = (tokenizer(texts, padding=True, return_tensors="pt") for texts in (SOURCES, TARGETS))
    loss = model(**source, labels=target.input_ids.masked_fill(target.attention_mask == 0, IGNORED_LABEL)).loss
    loss.backward()
    gradients = {name.removeprefix("model."): parameter.grad.numpy() for name, parameter in model.named_parameters()}
    return {"loss": loss.detach().numpy(), **gradients}


def run_transformers_bert(name):
    """Return a padded batch of sentence pairs, and the hidden states of the BERT `name` after each layer."""
    from transformers import AutoModel, AutoTokenizer

    model = AutoModel.from_pretrained(name, attn_implementation="eager").eval()
    inputs = AutoTokenizer.from_pretrained(name)(SOURCES, TARGETS, padding=True, return_tensors="pt")
    hidden_states = [states.detach().numpy() for states in model(**inputs, output_hidden_states=True).hidden_states]
    return {"hidden_states": np.stack(hidden_states), **{key: tensor.numpy() for key, tensor in inputs.items()}}


def generate_with_transformers(model, tokenizer, source, beams, length_penalty):
    beam_options = {"early_stopping": True, "length_penalty": length_penalty} if beams > 1 else {}
    eos_token_id = tiny_models.CONFIG.eos_token_id
    output = model.generate(
        **tokenizer(source, return_tensors="pt"),
        num_beams=beams,
        num_return_sequences=beams,
        max_new_tokens=tiny_models.MAX_NEW_TOKENS,
        no_repeat_ngram_size=3,
        forced_bos_token_id=tiny_models.CONFIG.bos_token_id,
        forced_eos_token_id=eos_token_id,
        return_dict_in_generate=True,
        output_scores=True,
        **beam_options,
    )
    sequences = [token_ids[1 : token_ids.index(eos_token_id, 1) + 1] for token_ids in output.sequences.tolist()]
    return {"tokens": sequences, "scores": output.sequences_scores.tolist() if beams > 1 else None}


def record_forward_passes(path, model_directory):
    arrays = {}
    for name, model_name in (
        tiny_models.write_recorded_models(model_directory) | {"bart-base": "facebook/bart-base"}
    ).items():
        outputs = run_transformers_forward(*load_transformers_model(str(model_name)), SOURCES[0], TARGETS[0])
        outputs |= {"logits": sample_logit_columns(outputs["logits"]), "attention": outputs["attention"].mean(axis=0)}
        arrays |= {f"{name}/{key}": array for key, array in outputs.items()}
    np.savez_compressed(path, **arrays)


def record_gradients(path, model_directory):
    model, tokenizer = load_transformers_model(str(tiny_models.write_model(model_directory)))
    np.savez_compressed(path, **compute_transformers_gradients(model, tokenizer))


def record_bert_states(path, model_directory):
    np.savez_compressed(path, **run_transformers_bert(str(tiny_models.write_bert(model_directory))))


def record_bert_family(path, model_directory):
    """Store the config.json, the weights and the output of a tiny model of each other BERT-family architecture."""
    import torch
    from safetensors.numpy import load_file
    from transformers import AutoConfig, AutoModelForMaskedLM

    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 16}
    token_ids = np.array([[2, 40, 50, 60, 41, 3]])
    arrays = {"token_ids": token_ids}
    for model_type in ("distilbert", "electra", "roberta", "xlm-roberta", "camembert"):
        other_sizes = {"hidden_dim": 12} if model_type == "distilbert" else {"intermediate_size": 12}
        other_sizes |= {"embedding_size": 8} if model_type == "electra" else {}
        config = AutoConfig.for_model(model_type, vocab_size=len(tiny_models.BERT_VOCABULARY), **sizes, **other_sizes)
        model = AutoModelForMaskedLM.from_config(config).eval()
        torch.manual_seed(0)
        for parameter in model.parameters():
            torch.nn.init.normal_(parameter, std=0.5)
        model.save_pretrained(model_directory)
        arrays[f"{model_type}/config"] = (model_directory / "config.json").read_text()
        arrays[f"{model_type}/states"] = model.base_model(torch.tensor(token_ids)).last_hidden_state.detach().numpy()
        weights = load_file(model_directory / "model.safetensors")
        arrays |= {f"{model_type}/weights/{name}": array for name, array in weights.items()}
    np.savez_compressed(path, **arrays)


def record_beams(path, model_directory):
    model, tokenizer = load_transformers_model(str(tiny_models.write_model(model_directory)))
    searches = []
    for beams, length_penalty in ((tiny_models.BEAM_COUNT, 1.0), (tiny_models.BEAM_COUNT, 0.0), (1, 1.0)):
        results = [generate_with_transformers(model, tokenizer, source, beams, length_penalty) for source in SOURCES]
        searches.append({"beams": beams, "length_penalty": length_penalty, "found": results})
    path.write_text(json.dumps(searches) + "\n")


def record_bertscores(path, _model_directory):
    from bert_score import score

    references = [*SOURCES, SOURCES[0] * 30]  # The last one exceeds BERT's maximum length.
    candidates = [*TARGETS, "Fatigue; C++; LiDAR"]
    _, _, f1_scores = score(candidates, references, model_type="google-bert/bert-base-uncased", num_layers=9)
    path.write_text(json.dumps(list(zip(references, candidates, f1_scores.tolist(), strict=True))) + "\n")


RECORDER_BY_FILE_NAME = {
    "forward.npz": record_forward_passes,
    "gradients.npz": record_gradients,
    "bert.npz": record_bert_states,
    "bert_family.npz": record_bert_family,
    "beams.json": record_beams,
    "bertscore.json": record_bertscores,
}

if __name__ == "__main__":
    for file_name in sys.argv[1:] or RECORDER_BY_FILE_NAME:
        with tempfile.TemporaryDirectory() as temporary_directory:
            RECORDER_BY_FILE_NAME[file_name](tiny_models.RECORDED_DIRECTORY / file_name, Path(temporary_directory))
