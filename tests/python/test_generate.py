"""examples/generate.py, on a small seeded decoder."""

import json
import subprocess
import sys
from pathlib import Path

import decoder
import numpy as np
from conftest import ROOT
from tokenizers import Tokenizer, models, pre_tokenizers

EXAMPLE = ROOT / "examples/generate.py"


def greedy_tokens(session, prompt, count):
    """With no cache: each step reads the whole text again."""
    tokens = list(prompt)
    for _ in range(count):
        inputs = decoder.inputs_after(decoder.seeded_state(0), len(tokens)) | {
            "input_ids": np.array([tokens])
        }
        tokens.append(int(session.run(["logits"], inputs)[0][0, -1].argmax()))
    return tokens


def test_it_prints_the_greedy_tokens_of_onnx_runtime_up_to_the_end_token():
    tokenizer = Tokenizer(models.WordLevel({f"w{i}": i for i in range(decoder.WORDS)}, "w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save("tokenizer.json")
    tokens = greedy_tokens(decoder.save(decoder.onnx_model()), [7, 3, 41], 60)
    assert len(set(tokens)) > 10

    end = tokens[9]
    for config, wanted in [({}, tokens), ({"eos_token_id": [end]}, tokens[: tokens.index(end, 3)])]:
        Path("config.json").write_text(json.dumps(config))
        printed = subprocess.check_output(
            [sys.executable, EXAMPLE, ".", "w7 w3 w41", "--tokens=60"], text=True
        )
        assert printed.split() == [f"w{token}" for token in wanted]
