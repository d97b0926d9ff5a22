"""Functions that only compiled code calls. They become machine code only as part of a kernel.

Numba would optimise and assemble each one with all that it calls, and then again in each caller.
It has no option to prevent that, so this file overrides private methods of its code library.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler, registry
from numba.core.types.misc import unliteral


class _Library(codegen.JITCodeLibrary):
    """Holds LLVM code for callers to link, and never hands it to the execution engine."""

    @property
    def codegen(self) -> Any:
        # Numba would store a pointer in the machine code, and there is none.
        return SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_functions(self, module: Any) -> None:
        """As Numba does, but it also builds a pipeline for each mere declaration."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        """The kernel does this once, for all that it links."""

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _Compiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class Subroutine(registry.CPUDispatcher):
    def __init__(self, function: Callable[..., Any], local_types: dict, options: dict) -> None:
        """The arguments are those that Numba passes when it unpickles one."""
        options = options | {"nopython": True, "no_cpython_wrapper": True}
        super().__init__(function, local_types, options, pipeline_class=_Compiler)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Without this, each constant that is passed would compile the function again."""
        return super().get_call_template(tuple(map(unliteral, arguments)), keywords)
