"""Generates text from a Hugging Face decoder in ONNX, taking the likeliest token each time.

    python generate.py FOLDER "The capital of France is"

FOLDER holds tokenizer.json, config.json, and model.onnx or onnx/model.onnx. docs/generation.md says how to
get one. It needs `pip install tokenizers`.
"""

import argparse
import json
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
import temper
from tokenizers import Tokenizer  # type: ignore[import-not-found]


def greedy_tokens(model: temper.Model, prompt: list[int]) -> Iterator[int]:
    ports = {port["name"]: port for port in model.description["inputs"]}
    dtypes = {"f32": np.float32, "f16": np.float16, "i32": np.int32, "i64": np.int64}
    # Each past is [batch, heads, length, size], and starts empty.
    pasts = {
        name: np.zeros((1, port["shape"][1], 0, port["shape"][3]), dtypes[port["dtype"]])
        for name, port in ports.items()
        if name.startswith("past_key_values")
    }
    if not pasts:
        raise SystemExit("the model has no past_key_values among its inputs: export it with its cache")
    new, length = prompt, 0
    while True:
        positions = range(length, length + len(new))
        length += len(new)
        rows = {"input_ids": new, "attention_mask": [1] * length, "position_ids": positions}
        inputs = {name: np.array([rows[name]], dtypes[ports[name]["dtype"]]) for name in rows.keys() & ports}
        outputs = model(inputs | pasts)
        # Feeding the presents back is all that it takes for the cache to grow in place.
        pasts = {name: outputs[name.replace("past_key_values", "present")] for name in pasts}
        new = [int(outputs["logits"][0, -1].argmax())]
        yield new[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=64, help="the most to generate")
    parser.add_argument("--table", type=Path, help="from `temper tune`")
    given = parser.parse_args()

    tokenizer = Tokenizer.from_file(str(given.folder / "tokenizer.json"))
    ends = np.ravel(json.loads((given.folder / "config.json").read_text()).get("eos_token_id"))
    path = given.folder / "model.onnx"
    model = temper.Model(path if path.exists() else given.folder / "onnx/model.onnx", given.table)
    if not (prompt := tokenizer.encode(given.prompt).ids):
        parser.error("the prompt has no tokens")
    tokens = takewhile(lambda token: token not in ends, islice(greedy_tokens(model, prompt), given.tokens))
    print(tokenizer.decode([*prompt, *tokens]))


if __name__ == "__main__":
    main()
