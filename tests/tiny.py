"""A tiny BART, model and corpus for tests."""

from collections import Counter
from dataclasses import replace
from itertools import islice

import torch
import transformers
import yaml
from tokenizers import ByteLevelBPETokenizer

from hcl_amr_dist.amr.corpus import format_entry
from hcl_amr_dist.amr.linearization import linearize
from hcl_amr_dist.amr.notation import parse_graphs
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.config.schema import ModelConfig
from hcl_amr_dist.data.examples import tokenize_corpus
from hcl_amr_dist.model.importers import extend_model, load_pretrained

ENTRIES = list(islice(read_corpus("sample:train"), 24))


def parse_graph(text):
    [(_, graph)] = parse_graphs(text)
    return graph


def save_tiny_bart(directory, hidden_size=64, max_positions=1024):
    tokenizer = ByteLevelBPETokenizer()
    special_tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    texts = [f" {entry.sentence} {entry.sentence.lower()}" for entry in ENTRIES]
    tokenizer.train_from_iterator(texts, 800, special_tokens=special_tokens, show_progress=False)
    tokenizer.save_model(str(directory))
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    sizes = {"layers": 2, "attention_heads": 4, "ffn_dim": 2 * hidden_size}
    stack_sizes = {
        f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()
    }
    config = transformers.BartConfig(
        vocab_size=tokenizer.get_vocab_size(),
        d_model=hidden_size,
        max_position_embeddings=max_positions,
        init_std=0.1,
        **stack_sizes,
    )
    transformers.BartForConditionalGeneration(config).save_pretrained(directory)
    return directory


def build_tiny_model(bart, history="adjacent", fused_heads=2, nonzero_fusion=True, defines_pointers=True):
    """Build an untrained model. With `nonzero_fusion`, its added modules affect the output."""
    base_model = load_pretrained(bart, "tiny")
    token_counts = Counter(token for entry in ENTRIES for token in linearize(entry.graph))
    config = ModelConfig(history=history, fused_heads=fused_heads, gat_heads=2)
    vocabulary = replace(
        base_model.vocabulary.extend_with_corpus(token_counts, 3), defines_pointers=defines_pointers
    )
    model = extend_model(base_model, vocabulary, config, seed=0)
    for name, std in (("gat.fusion.weight", 0.5), ("attachment.weight", 0.05), ("pointer.weight", 0.15)):
        if nonzero_fusion and name in model.weights:
            model.weights[name].normal_(std=std, generator=torch.Generator().manual_seed(1))
    return model


def build_tiny_examples(vocabulary, entries=ENTRIES):
    sentences = [entry.sentence for entry in entries]
    graphs = [entry.graph for entry in entries]
    return tokenize_corpus(vocabulary, sentences, graphs, 1024)[0]


def write_config(directory, bart, graph_count=12, **sections):
    """Write a config that trains on a few graphs and uses them as its dev set."""
    directory.mkdir(parents=True, exist_ok=True)
    corpus = directory / "corpus.amr"
    corpus.write_text("".join(format_entry(entry.metadata, entry.graph) for entry in ENTRIES[:graph_count]))
    config = {
        "name": "tiny",
        "output": str(directory / "runs"),
        "data": {"train": str(corpus), "dev": str(corpus), "remove_overlap": False},
        "model": {"pretrained": str(bart), "fused_heads": 2, "gat_heads": 1},
        "curriculum": {"structure_steps": 2, "instance_steps": 2, "epochs": 2},
        "training": {"learning_rate": 3e-3, "batch_tokens": 128, "precision": "float32"},
        "evaluation": {"every": 1000, "beam": 1},
    }
    for name, section in sections.items():
        config[name] = config.get(name, {}) | section
    (directory / "job.yaml").write_text(yaml.safe_dump(config))
    return directory / "job.yaml"
