"""The decorators that compile kernels: Numba without the GIL, without allocation, and with a safe cache.

They use private parts of Numba, so pyproject.toml names the releases that have been tested.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar

import numba
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from timeclust.runtime.kernel_cache import KernelCache
from timeclust.runtime.messages import progress

P = ParamSpec("P")
R = TypeVar("R")

# Without Numba's runtime there is no reference counting, which would dominate the inner loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls. It cannot allocate: its caller owns every buffer."""
    compiled = numba.njit(**_OPTIONS, pipeline_class=_KernelCompiler)(function)
    compiled._cache = KernelCache(function, compiled._cache)
    return compiled


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels call, as part of each of them."""
    compiled = numba.njit(**_OPTIONS, forceinline=True, no_cpython_wrapper=True, pipeline_class=_InlinedCompiler)(
        function
    )
    compiled.get_call_template = _without_literals(compiled.get_call_template)
    return compiled


def _without_literals(template: Callable[..., Any]) -> Callable[..., Any]:
    """Stop Numba from compiling a function again for each constant argument, which would double the first run."""

    def for_plain_types(types: Any, keywords: Any) -> Any:
        return template(tuple(map(numba.types.unliteral, types)), keywords)

    return for_plain_types


@contextmanager
def on_compiling(notify: Callable[[Any], object]) -> Iterator[None]:
    """Call `notify` with each function that begins to be compiled, on any thread. Those in the cache never do."""

    class Listener(event.Listener):
        def on_start(self, happening: Any) -> None:
            notify(happening.data["dispatcher"].py_func)

        def on_end(self, happening: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


class _KernelCompiler(Compiler):
    """Shows a kernel's progress through the functions that it holds."""

    def compile_extra(self, function: Any) -> Any:
        waiting = _inlined_in(function)
        with progress("compiling", len(waiting), "function") as advance:

            def count(begun: Any) -> None:
                advance(begun in waiting)
                waiting.discard(begun)

            with on_compiling(count):
                return super().compile_extra(function)


def _inlined_in(function: Any) -> set[Any]:
    """The functions that this one calls, directly or not, and that are still to be compiled."""
    named = map(function.__globals__.get, function.__code__.co_names)
    called = {each.py_func for each in named if numba.extending.is_jitted(each) and not each.signatures}
    return called.union(*map(_inlined_in, called))


class _InlinedCompiler(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _InlinedLibrary(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()


class _InlinedLibrary(JITCodeLibrary):
    """A function for kernels to link with. Numba would also make machine code for it alone, which nothing would run."""

    def _optimize_final_module(self) -> None:
        functions = [each for each in self._final_module.functions if not each.is_declaration]
        for function in functions:
            if function.linkage.name == "external":
                function.linkage = "linkonce_odr"
        self._shared_module = self._final_module.clone()
        for function in functions:
            function.linkage = "available_externally"
