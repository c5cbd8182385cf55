"""Numba's pipeline, with loops left as they are written in a module or package that sets `PLAIN_LOOPS`.

Where loops make a few turns and the hot ones are vectors already, LLVM's unrolling and overlap checks cost
more than they save: the store's step loses a quarter of its speed to them.
"""

import sys
from typing import Any

from numba.core import compiler, compiler_machinery, lowering, typed_passes


def _wants_plain_loops(name: str) -> bool:
    module, package = sys.modules.get(name), sys.modules.get(name.rpartition(".")[0])
    return bool(getattr(module, "PLAIN_LOOPS", getattr(package, "PLAIN_LOOPS", False)))


class _Lower(lowering.Lower):  # type: ignore[misc]
    def setup_function(self, description: Any) -> None:
        super().setup_function(description)
        # Otherwise a vector that spills from its register straddles two cache lines.
        self.function.attributes.alignstack = 64
        if _wants_plain_loops(description.modname):
            self.function.attributes.add("optsize")


class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "fashionsim_lowering"
    lowering_class = _Lower


compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)(_Lowering)


class PlainLoops(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, label)
            for step, label in manager.passes
        ]
        manager.finalize()
        return [manager]
