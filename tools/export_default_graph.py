"""Write the default network's graph into the package. Run it after changing nip.py.

    python -m tools.export_default_graph

In place of each of the backbone's tensors, the graph says where that lies in the published weights file.
"""

import json

import onnx
from onnx.external_data_helper import set_external_data

from cdva.encoder import Settings
from cdva.features.export import export
from cdva.features.weights import HUB_FILE, timm_weights


def main() -> None:
    deep = Settings().resolved_profile().deep
    model = onnx.load_from_string(export(deep.build(), (*deep.size, 3)))
    # A .safetensors file is the length of a JSON header, that header, and the values.
    weights = timm_weights(deep.backbone).read_bytes()
    values_start = 8 + int.from_bytes(weights[:8], "little")
    header = json.loads(weights[8:values_start])
    for tensor in model.graph.initializer:
        if tensor.name.startswith("backbone."):
            start, end = header[tensor.name.removeprefix("backbone.")]["data_offsets"]
            set_external_data(tensor, HUB_FILE, values_start + start, end - start)
            tensor.ClearField("raw_data")
    deep.graph_file.write_bytes(model.SerializeToString())
    print(deep.graph_file)


if __name__ == "__main__":
    main()
