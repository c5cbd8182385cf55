"""Numba's pipeline, with loops left as they are written.

Most loops here make a few turns, and the hot ones are vectors already. LLVM would unroll them and guard
them with overlap checks, which cost more than they save.
"""

from typing import Any

from numba.core import compiler, compiler_machinery, lowering, typed_passes

_LEFT_TO_LLVM = ("fashionsim.kernels.learning.", "fashionsim.kernels.multichannel.")
"""Their loops are scalar, and gain from being vectorised."""


class _Lower(lowering.Lower):  # type: ignore[misc]
    def setup_function(self, description: Any) -> None:
        super().setup_function(description)
        if not description.modname.startswith(_LEFT_TO_LLVM):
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
