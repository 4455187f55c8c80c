"""The CPU time of a whole assessment of a language model, beside transformers' batched `generate`.

    python -m benchmarks.generating [--model NAME] [--prompts N] [--max-tokens N]

Each side is a new process that loads the model and answers the same prompts in batches of the same
size. transformers gets them sorted by length, so that it pads as little as certify does. The
script fails if a reply differs.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.timing import cpu_seconds
from certify.hub import from_hub
from certify.models.language.huggingface import MAX_ROWS

TARGET_RATIO = 1.2
THINGS = ("rain", "a bicycle", "bread", "the tide", "a lever", "sleep", "a map", "a public library")
READERS = ("a child", "a tourist", "a new colleague", "someone who is in a great hurry")
WAYS = ("", " Be brief.", " Give one example.", " Say why it matters, and use plain words.")

THEIRS = """
import json, sys, time, torch, transformers as t
folder, rows, most = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
prompts = json.load(open("prompts.json"))
has_encoder = t.AutoConfig.from_pretrained(folder).is_encoder_decoder
kind = t.AutoModelForSeq2SeqLM if has_encoder else t.AutoModelForCausalLM
model = kind.from_pretrained(folder, dtype=torch.float32)
tokenizer = t.AutoTokenizer.from_pretrained(folder, padding_side="right" if has_encoder else "left")
def tokens(texts, **options):
    if not tokenizer.chat_template:
        return tokenizer(texts, **options)
    chats = [[{"role": "user", "content": text}] for text in texts]
    return tokenizer.apply_chat_template(chats, add_generation_prompt=True, **options)
start, replies = time.process_time(), {}
prompts.sort(key=lambda text: -len(tokens([text])["input_ids"][0]))
for at in range(0, len(prompts), rows):
    inputs = tokens(part := prompts[at : at + rows], padding=True, return_tensors="pt")
    written = model.generate(**inputs, max_new_tokens=most, do_sample=False)
    new = written[:, 0 if has_encoder else inputs["input_ids"].shape[1] :]
    replies.update(zip(part, tokenizer.batch_decode(new, skip_special_tokens=True)))
json.dump([time.process_time() - start, replies], open("theirs.json", "w"))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description="Time certify beside transformers' generate.")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--prompts", type=int, default=128, help="at most 128")
    parser.add_argument("--max-tokens", type=int, default=64)
    arguments = parser.parse_args()
    texts = [f"Explain {a} to {b}.{c}" for c in WAYS for b in READERS for a in THINGS]
    prompts, model = texts[: arguments.prompts], from_hub(f"hf://{arguments.model}")
    target = {"name": "Timed", "task": "generation", "model": str(model), "data": "prompts.csv"}
    target |= {"prompt": "prompt", "label": "answer", "match": "contains"}
    errors = {"id": "errors", "spec": "reliability/prediction-errors", "at_most": 0.5}
    files = {
        "prompts.json": prompts,
        "target.yaml": target | {"decoding": {"max_tokens": arguments.max_tokens}},
        "scheme.yaml": {"id": "timed", "version": 1, "title": "Timed", "requirements": [errors]},
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, content in files.items():
            (folder / file).write_text(json.dumps(content))
        pd.DataFrame({"prompt": prompts, "answer": "the"}).to_csv(
            folder / "prompts.csv", index=False
        )
        settings = map(str, (model, MAX_ROWS, arguments.max_tokens))
        theirs = cpu_seconds([sys.executable, "-c", THEIRS, *settings], folder)
        assess = ["assess", "target.yaml", "--scheme", "scheme.yaml", "--out", "run"]
        ours = cpu_seconds([sys.executable, "-m", "certify", *assess], folder)
        generating, replies = json.loads((folder / "theirs.json").read_text())
        evidence = pd.read_parquet(folder / "run/evidence/errors.parquet")
    pairs = zip(evidence.row, evidence.prediction, strict=True)
    equal = sum(replies[prompts[row]] == text for row, text in pairs)
    print(f"certify assess: {ours:.1f} s")
    print(f"transformers: {theirs:.1f} s, of which {generating:.1f} s after loading")
    print(
        f"Ratio: {ours / theirs:.2f} (target {TARGET_RATIO}); {ours / generating:.2f} to the latter"
    )
    print(f"Equal replies: {equal} of {len(prompts)}")
    raise SystemExit(equal != len(prompts))


if __name__ == "__main__":
    main()
