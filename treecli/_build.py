"""The build step that `pyproject.toml` names. Nothing imports it at run time."""

import os

from Cython.Build import cythonize
from setuptools.command.build_ext import build_ext


class BuildKernels(build_ext):
    """Compiles the kernels on every core."""

    def run(self) -> None:
        self.parallel = os.cpu_count()
        # `cythonize -i` names its kernel a second time, and two threads would write one file.
        self.extensions = list({kernel.name: kernel for kernel in self.extensions}.values())
        # Cython's compiler is not safe in threads, so it runs first, in processes of its own.
        translated = cythonize(self.extensions, nthreads=self.parallel)
        for kernel, translation in zip(self.extensions, translated, strict=True):
            kernel.sources = translation.sources
        if self.editable_mode:
            # pip's folder is new each time. In a lasting one, only changed kernels are compiled.
            self.build_lib = "build/editable"
        super().run()
