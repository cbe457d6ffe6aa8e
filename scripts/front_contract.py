"""An import-linter contract: from outside a package, only its `__init__.py` may be imported."""

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, output


class FrontContract(Contract):
    def check(self, graph: ImportGraph, verbose: bool) -> ContractCheck:
        (root,) = self.session_options["root_packages"]
        breaches = [
            f"{importer} imports {module}"
            for module in sorted(graph.find_descendants(root))
            if not graph.find_children(module)
            for importer in sorted(graph.find_modules_that_directly_import(module))
            if not f"{importer}.".startswith(module.rpartition(".")[0] + ".")
        ]
        return ContractCheck(kept=not breaches, metadata={"breaches": breaches})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for breach in check.metadata["breaches"]:
            output.print_error(f"{breach}, not the front of its package", bold=False)
