"""NVIDIA's compiler for CUDA. It hands the host's code to GCC, and its flags are not searched."""

from perfloom.builds.toolchains.gcc import Gcc


class Nvcc(Gcc):
    @property
    def has_searchable_flags(self) -> bool:
        return False

    def variables(self) -> dict[str, str]:
        return {"NVCC": self.config.cc}
