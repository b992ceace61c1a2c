"""Small texts, and small networks that learn them."""

import random

GPT = (
    "embedding 16 tokens=outputs name=e; positions; layernorm; linear 48; attention 2 causal=yes;"
    "dropout 0.1; add e; linear outputs"
)
LSTM = "embedding 8 tokens=outputs; lstm 24; linear outputs"

# Characters of one to four bytes. Each is followed by one other, so a model can be sure of it.
CYCLE = "ab c\né€😀"


def prose(length, seed=0):
    words = ["the", "café", "sat", "on", "a", "€", "mat.\n", "😀", "dog,"]
    choose = random.Random(seed).choice
    return " ".join(choose(words) for _ in range(length))[:length]


def write_text(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path
