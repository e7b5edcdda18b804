#!/usr/bin/env python3
"""Makes the models of docs/performance.md with PyTorch's default exporter, for against_runtimes.py.

It needs `pip install torch transformers onnxscript onnxruntime`, and downloads weights from the Hugging Face
Hub. Each model gets a folder, with model.onnx and a seeded input in inputs.npz. One such as minilm-int8 is
what ONNX Runtime's tools make of minilm, which is exported first if it is not there.

One such as smollm2-past is a decoder that takes a past and gives a present. Its folder has the tokenizer and
the configuration too, for examples/generate.py.
"""

import argparse
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx  # type: ignore[import-not-found]
import torch  # type: ignore[import-not-found]
import transformers  # type: ignore[import-not-found]
from onnxruntime import quantization  # type: ignore[import-not-found]
from onnxruntime.quantization import matmul_nbits_quantizer  # type: ignore[import-not-found]
from onnxruntime.transformers import float16  # type: ignore[import-not-found]

IMAGE = (3, 224, 224)
SPECTROGRAM = (80, 3000)  # Whisper's 30 seconds.
TOKENS = 128


@dataclass
class Model:
    network: Any
    inputs: dict[str, Any]  # For a batch of 2, since the exporter would take a size of 1 to be fixed.
    open_axes: dict[int, str]

    def export(self, folder: Path) -> None:
        shapes = dict.fromkeys(self.inputs, self.open_axes)
        file = folder / "model.onnx"
        torch.onnx.export(
            self.network.eval(), f=file, kwargs=self.inputs, dynamic_shapes=shapes, verbose=False
        )


class Decoder(torch.nn.Module):  # type: ignore[misc]
    """One step of a language model, with its cache as plain tensors, named as Optimum names them."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name, self.network = name, published("AutoModelForCausalLM", name).eval()
        ids = torch.randint(1000, 20000, (2, TOKENS + 2))
        self.inputs = {
            "input_ids": ids[:, TOKENS:].contiguous(),
            "attention_mask": torch.ones_like(ids),
            "position_ids": torch.arange(TOKENS, TOKENS + 2).repeat(2, 1),
        }
        for i, layer in enumerate(self.network(ids[:, :TOKENS], use_cache=True).past_key_values.layers):
            self.inputs |= {
                f"past_key_values.{i}.key": layer.keys,
                f"past_key_values.{i}.value": layer.values,
            }

    def forward(self, tensors: list[Any]) -> list[Any]:
        ids, mask, positions, *pasts = tensors
        cache = transformers.DynamicCache(config=self.network.config)
        for layer, keys, values in zip(cache.layers, pasts[::2], pasts[1::2], strict=True):
            layer.lazy_initialization(keys, values)
            layer.keys, layer.values = keys, values
        result = self.network(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return [result.logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]

    def export(self, folder: Path) -> None:
        names = list(self.inputs)
        presents = [name.replace("past_key_values", "present") for name in names[3:]]
        axes = [{1: "sequence"}, {1: "total"}, {1: "sequence"}, *({2: "past"} for _ in presents)]
        torch.onnx.export(
            self.eval(),
            (list(self.inputs.values()),),
            folder / "model.onnx",
            input_names=names,
            output_names=["logits", *presents],
            dynamic_shapes=([{0: "batch"} | each for each in axes],),
            verbose=False,
        )
        self.network.config.save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(self.name).save_pretrained(folder)


def published(kind: str, name: str, **options: object) -> Any:
    return getattr(transformers, kind).from_pretrained(name, dtype=torch.float32, **options)


def untrained(config: Any) -> Any:
    """Its batch normalisations are fitted to noise. Otherwise its values would fade into slow subnormals."""
    network = transformers.AutoModelForImageClassification.from_config(config)
    torch.optim.swa_utils.update_bn([torch.randn(4, *IMAGE)], network)
    return network


def on_images(network: Any) -> Model:
    return Model(network, {"pixel_values": torch.randn(2, *IMAGE)}, {0: "batch"})


def on_speech(network: Any) -> Model:
    return Model(network, {"input_features": torch.rand(2, *SPECTROGRAM) * 2 - 1}, {0: "batch"})


def on_text(network: Any) -> Model:
    ids = torch.randint(1000, 20000, (2, TOKENS))
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    if hasattr(network.config, "type_vocab_size"):
        inputs["token_type_ids"] = torch.zeros_like(ids)
    return Model(network, inputs, {0: "batch", 1: "sequence"})


def resnet18() -> Any:
    widths = [64 << stage for stage in range(4)]
    return transformers.ResNetConfig(
        num_labels=1000, hidden_sizes=widths, depths=[2, 2, 2, 2], layer_type="basic"
    )


def bert(name: str) -> Model:
    return on_text(published("BertModel", name, add_pooling_layer=False))


MODELS: dict[str, Callable[[], Model | Decoder]] = {
    "resnet18": lambda: on_images(untrained(resnet18())),
    "resnet50": lambda: on_images(published("ResNetForImageClassification", "microsoft/resnet-50")),
    "mobilenet": lambda: on_images(untrained(transformers.MobileNetV2Config(num_labels=1000))),
    "vit": lambda: on_images(published("ViTForImageClassification", "google/vit-base-patch16-224")),
    "whisper-encoder": lambda: on_speech(published("WhisperModel", "openai/whisper-tiny").get_encoder()),
    "minilm": lambda: bert("sentence-transformers/all-MiniLM-L6-v2"),
    "t5-encoder": lambda: on_text(published("T5EncoderModel", "google-t5/t5-small")),
    "distilbert": lambda: on_text(published("DistilBertModel", "distilbert/distilbert-base-uncased")),
    "bert": lambda: bert("google-bert/bert-base-uncased"),
    "smollm2": lambda: on_text(
        published("LlamaForCausalLM", "HuggingFaceTB/SmolLM2-135M-Instruct", use_cache=False)
    ),
    "smollm2-past": lambda: Decoder("HuggingFaceTB/SmolLM2-135M-Instruct"),
    "distilgpt2-past": lambda: Decoder("distilbert/distilgpt2"),
}


class CalibrationImages:
    def __init__(self) -> None:
        self.images = iter(np.random.default_rng(0).standard_normal((8, 1, *IMAGE), np.float32))

    def get_next(self) -> dict[str, Any] | None:
        return next(({"pixel_values": image} for image in self.images), None)


def to_dynamic_int8(model: Any, file: Path) -> None:
    model.graph.ClearField(
        "value_info"
    )  # The quantiser transposes weights, and leaves their old shapes there.
    quantization.quantize_dynamic(model, file, weight_type=quantization.QuantType.QInt8)


def to_static_int8(model: Any, file: Path) -> None:
    activations = quantization.QuantType.QUInt8
    quantization.quantize_static(
        model, file, CalibrationImages(), per_channel=True, activation_type=activations
    )


def to_int4(model: Any, file: Path) -> None:
    quantizer = matmul_nbits_quantizer.MatMulNBitsQuantizer(
        model, block_size=32, is_symmetric=True, accuracy_level=4
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(file), use_external_data_format=True)


def to_f16(model: Any, file: Path) -> None:
    onnx.save(float16.convert_float_to_float16(model, keep_io_types=True), file)


CONVERSIONS: dict[str, Callable[[Any, Path], None]] = {
    "minilm-int8": to_dynamic_int8,
    "bert-int8": to_dynamic_int8,
    "resnet50-int8": to_static_int8,
    "smollm2-int4": to_int4,
    "smollm2-past-int4": to_int4,
    "minilm-f16": to_f16,
}


def write(model: Model | Decoder, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    model.export(folder)
    np.savez(folder / "inputs.npz", **{name: batch[:1].numpy() for name, batch in model.inputs.items()})


def make(name: str, parent: Path) -> None:
    folder = parent / name
    if name in MODELS:
        torch.manual_seed(0)
        with torch.no_grad():  # With gradients, T5 fails to export.
            write(MODELS[name](), folder)
    else:
        original = parent / name.rpartition("-")[0]
        if not (original / "inputs.npz").exists():
            make(original.name, parent)
        folder.mkdir(exist_ok=True)
        (folder / "model.onnx.data").unlink(missing_ok=True)  # onnx would append to it.
        CONVERSIONS[name](onnx.load(original / "model.onnx"), folder / "model.onnx")
        for file in [original / "inputs.npz", *original.glob("*.json")]:
            shutil.copy(file, folder)
    print(folder, flush=True)


def main() -> None:
    known = [*MODELS, *CONVERSIONS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(known)}; default: all")
    given = parser.parse_args()
    for name in set(given.names) - set(known):
        parser.error(f"{name} is not one of {', '.join(known)}")
    for name in given.names or known:
        make(name, given.folder)


if __name__ == "__main__":
    main()
