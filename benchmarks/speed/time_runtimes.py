"""Time the default network in several runtimes, by CPU time on one thread.

pip install --no-deps openvino      without its telemetry package
python -m benchmarks.speed.time_runtimes
"""

import time
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from benchmarks.figures import Table, save
from benchmarks.speed.timing import rounded
from cdva.encoder import Settings

Network = Callable[[np.ndarray], np.ndarray]


def onnx_runtime(graph: bytes) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options)
    return lambda pixels: session.run(None, {"pixels": pixels})[0]


def open_vino(precision: str, graph: bytes) -> Network:
    import openvino

    core, options = openvino.Core(), {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": precision}
    request = core.compile_model(core.read_model(graph), "CPU", options).create_infer_request()
    return lambda pixels: request.infer([pixels])[0]


def open_cv(graph: bytes) -> Network:
    cv2.setNumThreads(1)
    network = cv2.dnn.readNetFromONNX(np.frombuffer(graph, np.uint8))
    return lambda pixels: (network.setInput(pixels), network.forward())[1]


RUNTIMES = {
    "ONNX Runtime, which cdva uses": onnx_runtime,
    "OpenVINO in float32": partial(open_vino, "f32"),
    "OpenVINO in bfloat16": partial(open_vino, "bf16"),
    "OpenCV": open_cv,
}


def milliseconds(network: Network, pictures: np.ndarray) -> float:
    start = time.process_time()
    for picture in pictures:
        network(picture)
    return 1000 * (time.process_time() - start) / len(pictures)


def main() -> None:
    extractor, shape = Settings().extractor(), (160, 160, 3)
    graph = extractor.deep.export(shape)
    pictures = np.random.default_rng(0).integers(0, 256, (30, 1, *shape), np.uint8)
    networks = [load(graph) for load in RUNTIMES.values()]
    times = np.min([[milliseconds(network, pictures) for network in networks] for _ in range(20)], axis=0)
    bits = [extractor.whitening.apply(np.vstack([network(p) for p in pictures])) > 0 for network in networks]
    rows = [
        [name, rounded(cost), rounded(float((own != bits[0]).sum(axis=1).mean()))]
        for name, cost, own in zip(RUNTIMES, times, bits, strict=True)
    ]
    table = Table(["Runtime", "CPU time for a keyframe, ms", "Bits that differ, of 512"], rows)
    method = "The best of 20 rounds on one thread, on random pictures."
    command = "pip install --no-deps openvino\npython -m benchmarks.speed.time_runtimes"
    save("speed-runtimes", "Runtimes for the network", method, command, [table])


if __name__ == "__main__":
    main()
