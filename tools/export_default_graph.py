"""Write the default network's graph, without its weights, into the package. Run it after changing nip.py.

python -m tools.export_default_graph
"""

from cdva.encoder import Settings
from cdva.features.graphs import export, remove_weights

if __name__ == "__main__":
    deep = Settings().resolved_profile().deep
    graph = export(deep.build(), (*deep.size, 3))
    remove_weights(graph)
    deep.graph_file.write_bytes(graph.SerializeToString())
    print(deep.graph_file)
