"""Fails on an import cycle through a package's own `__init__.py`, which import-linter does not look for."""

import sys

import grimp
import networkx as nx

graph = grimp.build_graph("latticework", cache_dir=None)
imports = nx.DiGraph({each: graph.find_modules_directly_imported_by(each) for each in graph.modules})
for modules in nx.strongly_connected_components(imports):
    if len(modules) > 1 and any(map(graph.find_children, modules)):
        sys.exit(f"These modules import one another: {', '.join(sorted(modules))}")
