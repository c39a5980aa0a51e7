"""Saves a real model's attention and feed-forward layers for `test_model.py`.

Usage: python capture_model.py FOLDER

An attention file holds one layer at one step, in float32: `q`, `k` and `v` after any rotary
embedding, as (batch, length, heads, head_dim); the `scale`; and the `out` that the model itself
computed. A projection file holds one matrix of the middle feed-forward block: its weights `w` as
(out_features, in_features) in float16, its `bias`, and some tokens' `x` and `out` in float32.
"""

import functools
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
LIMIT_BYTES = 8_000_000
PROJECTION_TOKENS = 64
PROJECTION_WEIGHTS = 1_000_000
TEXT = """\
Before a weaver can throw the first shuttle, the loom has to be dressed, and that takes most of a
day. She begins at the warping board, winding each thread around the pegs so that all of them come
out the same length, and crossing them at one end to keep their order. The bundle is then chained,
carried to the loom and laid in the raddle, a bar with a row of nails that spreads the threads to
the full width of the cloth. If the warp goes onto the back beam unevenly, some threads will be
slack and others tight, and no care taken later can hide it. So she winds slowly, slipping sheets of
paper between the layers, while a friend holds the far end under steady tension.

Next comes the threading. Every end passes through the eye of one heddle, and the order of the
heddles on the shafts decides the pattern: one, two, three, four for a twill, and back again for a
herringbone. She counts them off in groups of twenty and checks each group twice, because a single
mistake will run the whole length of the piece. Then the ends are drawn through the reed and tied to
the front beam. Only now does she sit down, press a treadle, and watch the threads part cleanly."""


def load():
    for name in MODELS:
        try:
            model = transformers.AutoModelForCausalLM.from_pretrained(
                name, dtype=torch.float32, attn_implementation="sdpa"
            )
            return name, model.eval(), transformers.AutoTokenizer.from_pretrained(name)
        except OSError as why:
            print(f"cannot load {name}: {why}", file=sys.stderr)
    sys.exit("no model could be loaded")


def record_attention(calls):
    """Wraps the model's attention function, to append each of its calls to `calls`."""
    attend = transformers.AttentionInterface()["sdpa"]

    def recorded(module, q, k, v, mask, **options):
        out, weights = attend(module, q, k, v, mask, **options)
        tensors = dict(q=q.transpose(1, 2), k=k.transpose(1, 2), v=v.transpose(1, 2), out=out)
        arrays = {name: tensor.numpy().copy() for name, tensor in tensors.items()}
        calls.append(arrays | {"scale": options.get("scaling") or q.shape[-1] ** -0.5})
        return out, weights

    transformers.AttentionInterface.register("sdpa", recorded)


def record_projections(model, projections):
    """Keeps the first call of each matrix in the middle feed-forward block, by its name."""
    blocks = [module for name, module in model.named_modules() if name.endswith(".mlp")]

    def record(name, module, inputs, out):
        # GPT-2 keeps its weights transposed.
        w = module.weight if isinstance(module, torch.nn.Linear) else module.weight.T
        channels = slice(PROJECTION_WEIGHTS // w.shape[1])
        bias = torch.zeros(len(w)) if module.bias is None else module.bias
        tokens = slice(-PROJECTION_TOKENS, None)
        tensors = dict(w=w[channels].half(), bias=bias[channels])
        tensors |= dict(x=inputs[0][0, tokens], out=out[0, tokens, channels])
        projections.setdefault(name, {k: t.detach().numpy().copy() for k, t in tensors.items()})

    for name, module in blocks[len(blocks) // 2].named_children():
        if hasattr(module, "weight"):
            module.register_forward_hook(functools.partial(record, name))


def main(folder):
    name, model, tokenizer = load()
    calls, projections = [], {}
    record_attention(calls)
    record_projections(model, projections)
    tokens = tokenizer(TEXT.replace("\n", " "), return_tensors="pt").input_ids
    with torch.no_grad():
        prefill = model(tokens, use_cache=True)
        model(prefill.logits[:, -1:].argmax(-1), cache=prefill.cache)

    layers = len(calls) // 2
    # Spread from the first layer to the last, as many as fit.
    layer_bytes = sum(np.asarray(a).nbytes for i in (0, layers) for a in calls[i].values())
    chosen = np.linspace(0, layers - 1, LIMIT_BYTES // layer_bytes).round().astype(int)
    folder.mkdir(parents=True, exist_ok=True)
    for kind in ("prefill", "decode", "projection"):
        for stale in folder.glob(f"{kind}-*.npz"):
            stale.unlink()
    for matrix, arrays in projections.items():
        np.savez_compressed(folder / f"projection-{matrix}.npz", **arrays)
    for layer in chosen:
        np.savez(folder / f"prefill-{layer:02}.npz", **calls[layer])
        np.savez(folder / f"decode-{layer:02}.npz", **calls[layers + layer])
    print(f"{name}: {tokens.shape[1]} tokens, layers {chosen.tolist()}, in {folder}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
