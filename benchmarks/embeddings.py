"""Real sentence embeddings: all-MiniLM-L6-v2 on sentences from installed packages' docstrings."""

import re
import sysconfig
from pathlib import Path

import numpy as np

MODEL = "Xenova/all-MiniLM-L6-v2"
CACHE = Path.home() / ".cache" / "nearkin-benchmarks"
_BATCH = 64


def sentence_embeddings(count: int) -> np.ndarray:
    """`count` float32 rows of 384 columns and unit length, in random order. Made once."""
    path = CACHE / f"embeddings-{count}.npy"
    if not path.exists():
        vectors = _embed(_sentences(count))
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, vectors)
    return np.load(path)


def _sentences(count: int) -> list[str]:
    found: set[str] = set()
    folders = {sysconfig.get_path("purelib"), sysconfig.get_path("stdlib")}
    for path in (path for folder in folders for path in Path(folder).rglob("*.py")):
        for docstring in path.read_text("utf-8", errors="replace").split('"""')[1::2]:
            prose = " ".join(docstring.split())
            found.update(re.findall(r"\b[A-Z][a-z]*(?: [\w,'`()-]+){3,15}\.", prose))
    if len(found) < count:
        raise SystemExit(f"The installed packages hold {len(found):,} sentences, not {count:,}.")
    ordered = sorted(found)
    return [ordered[i] for i in np.random.default_rng(0).permutation(len(ordered))[:count]]


def _embed(sentences: list[str]) -> np.ndarray:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    weights = hf_hub_download(MODEL, "onnx/model_quantized.onnx")  # In bytes, which is quicker.
    session = onnxruntime.InferenceSession(weights, options)
    tokens = [tokenizer.encode(sentence, padding=None).ids for sentence in sentences]
    lengths = np.array([len(ids) for ids in tokens])
    vectors = np.empty((len(tokens), 384), np.float32)
    # Sentences of one length go together, so that none needs padding.
    for length in np.unique(lengths):
        alike = np.flatnonzero(lengths == length)
        for rows in np.array_split(alike, -(-len(alike) // _BATCH)):
            ids = np.array([tokens[row] for row in rows])
            inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            vectors[rows] = session.run(None, inputs)[0].mean(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
