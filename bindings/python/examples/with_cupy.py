"""CuPy arrays go in and come out on CuPy's stream, and a loader's batch becomes one in place."""

import cupy
import numpy as np

import raddle


def main() -> None:
    rows = np.array([[3, 4], [4, 3]], "float32")
    with cupy.cuda.Stream(non_blocking=True):
        states = raddle.encode(cupy.asarray(rows), check=False)
        for _, batch in raddle.encode_file(rows, device="cuda"):
            kernel = raddle.gram(states, cupy.from_dlpack(batch))
            print(f"fidelity: {kernel.get()[0, 1]:.4f}")


if __name__ == "__main__":
    main()
