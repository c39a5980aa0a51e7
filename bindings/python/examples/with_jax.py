"""JAX arrays go in and come out, and a loader's batch becomes one in place."""

import jax
import numpy as np

import raddle


def main(device: jax.Device) -> None:
    rows = np.array([[3, 4], [4, 3]], "float32")
    states = raddle.encode(jax.device_put(rows, device))
    for _, batch in raddle.encode_file(rows, device="cpu" if device.platform == "cpu" else "cuda"):
        kernel = raddle.gram(states, jax.dlpack.from_dlpack(batch))
        print(f"fidelity: {np.asarray(kernel)[0, 1]:.4f}")


if __name__ == "__main__":
    main(jax.devices()[0])
