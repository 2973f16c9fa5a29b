from graphlib import TopologicalSorter

import grimp


def test_no_files_import_each_other():
    """Imports inside functions and under TYPE_CHECKING count. The error lists the files of a cycle."""
    graph = grimp.build_graph("mlrlang", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "mlrlang.commands.session" in imports["mlrlang.commands.outline"]
    TopologicalSorter(imports).prepare()
