"""Classifies handwritten digits with a quantum-kernel SVM, in Raddle and again in Qiskit.

Each image is cut to 10 principal components, which the ZZ feature map turns into a state of 10
qubits. The kernel is the fidelity of two states. Needs scikit-learn and Qiskit, and Matplotlib for
the picture.
"""

import argparse
import contextlib
import dataclasses
import importlib
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from qiskit.circuit.library import zz_feature_map
from qiskit.quantum_info import Statevector
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

import raddle

QUBITS = 10
# Smaller makes all states alike, and larger makes them all orthogonal. Chosen by cross-validation
# on the training rows.
SCALE = 0.002

Array = NDArray[Any]
Kernels = tuple[Array, Array]
"""The fidelities of the training rows with themselves, and of the test rows with them."""


@dataclasses.dataclass(frozen=True)
class Digits:
    train: Array
    test: Array
    train_labels: Array
    test_labels: Array


@dataclasses.dataclass(frozen=True)
class Device:
    name: str
    put: Callable[[Array], Any]
    get: Callable[[Any], Array]


def load(rows: int | None) -> Digits:
    images, labels = (array[:rows] for array in load_digits(return_X_y=True))
    train, test, *split_labels = train_test_split(
        images, labels, test_size=0.2, stratify=labels, random_state=0
    )
    components = PCA(QUBITS, svd_solver="full").fit(train)
    return Digits(components.transform(train), components.transform(test), *split_labels)


def best_device() -> Device:
    """The first card, if the library can use it and CuPy or PyTorch can hold arrays on it."""
    card = next(device for device in raddle.devices() if device.backend == "cuda")
    if card.usable:
        with contextlib.suppress(ImportError):
            cupy = importlib.import_module("cupy")
            return Device(card.name, cupy.asarray, cupy.asnumpy)
        with contextlib.suppress(ImportError):
            torch = importlib.import_module("torch")
            if torch.cuda.is_available():
                return Device(
                    card.name, lambda x: torch.tensor(x).cuda(), lambda x: x.cpu().numpy()
                )
    return Device("CPU", np.asarray, np.asarray)


def raddle_kernels(digits: Digits, device: Device) -> Kernels:
    train = raddle.encode(device.put(digits.train), "zz-feature-map", scale=SCALE)
    test = raddle.encode(device.put(digits.test), "zz-feature-map", scale=SCALE)
    return device.get(raddle.gram(train)), device.get(raddle.gram(test, train))


def qiskit_kernels(digits: Digits) -> Kernels:
    circuit = zz_feature_map(QUBITS)
    train, test = (
        np.stack([Statevector(circuit.assign_parameters(SCALE * row)).data for row in rows])
        for rows in (digits.train, digits.test)
    )
    return abs(train.conj() @ train.T) ** 2, abs(test.conj() @ train.T) ** 2


def classify(name: str, digits: Digits, compute: Callable[[], Kernels]) -> Array:
    """Predicts the test rows' digits, and prints how well and how fast."""
    start = time.perf_counter()
    train_kernel, test_kernel = compute()
    computed = time.perf_counter()
    model = SVC(kernel="precomputed", C=10).fit(train_kernel, digits.train_labels)
    predictions: Array = model.predict(test_kernel)
    right = predictions == digits.test_labels
    print(
        f"{name}: {right.sum()} of {right.size} right ({right.mean():.1%}); "
        f"states and kernels {computed - start:.3f} s, SVM {time.perf_counter() - computed:.3f} s"
    )
    return predictions


def draw(kernel: Array, labels: Array, path: str) -> None:
    """Saves the training kernel as a picture, with its rows sorted by digit."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    order, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    figure = Figure(figsize=(4.8, 4.1), layout="constrained")
    axes = figure.add_subplot(title="Fidelity of each pair of training images")
    shades = colormaps["Blues"].resampled(10)
    image = axes.imshow(kernel[order][:, order], shades, vmin=0, vmax=1, interpolation_stage="data")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(counts.cumsum() - counts / 2, map(str, range(len(counts))))
        axis.set_label_text("Digit")
    figure.colorbar(image)
    figure.savefig(path, dpi=100)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, help="use only the first ROWS of the 1,797 images")
    parser.add_argument("--picture", metavar="PNG", help="draw the training kernel to this file")
    options = parser.parse_args(arguments)
    if options.rows is not None and options.rows < 50:
        parser.error("--rows must be at least 50, so that each digit has a test image")

    digits, device = load(options.rows), best_device()
    # This also makes the plans and loads the kernels, which a process does once.
    train_kernel, _ = raddle_kernels(digits, device)
    if options.picture:
        draw(train_kernel, digits.train_labels, options.picture)

    ours = classify(f"Raddle ({device.name})", digits, lambda: raddle_kernels(digits, device))
    theirs = classify("Qiskit (CPU)", digits, lambda: qiskit_kernels(digits))
    print(f"The same prediction for {(ours == theirs).sum()} of {len(ours)} images")


if __name__ == "__main__":
    main()
