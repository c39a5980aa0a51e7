"""The demo's job: classifies handwritten digits by attention over quantum states.

Each 8 x 8 image becomes a state of 6 qubits. The last 360 states are queries, the others are keys,
and the values are the keys' labels, one-hot. Usage: python digits.py digits.csv
"""

import sys

import numpy as np

import raddle

QUERIES = 360


def count_correct(path: str) -> int:
    table = np.loadtxt(path, "uint8", delimiter=",", ndmin=2)
    pixels, labels = table[:, :-1], table[:, -1]
    states = raddle.encode(pixels, dtype="float32")
    one_hot = np.eye(10, dtype="float32")[labels]
    # One sequence with one head.
    q, k, v = (a[None, :, None] for a in (states[-QUERIES:], states[:-QUERIES], one_hot[:-QUERIES]))
    votes = raddle.attention(q, k, v, scale=50)[0, :, 0]
    return int((votes.argmax(axis=1) == labels[-QUERIES:]).sum())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python digits.py examples_c/data/digits.csv")
    try:
        print(f"correct: {count_correct(sys.argv[1])} of {QUERIES}")
    except (raddle.Error, OSError, ValueError, IndexError) as why:
        sys.exit(f"digits.py: {why}")
