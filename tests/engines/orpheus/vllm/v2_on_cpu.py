"""As a host's sitecustomize, this lets model runner V2 start on a CPU under Triton's interpreter."""

import importlib.machinery
import sys

CHANGES = {
    "vllm.triton_utils.importing": lambda module: setattr(module, "HAS_TRITON", True),
    # The profile run computes NaNs, which the interpreter refuses.
    "vllm.v1.worker.cpu.model_runner": lambda module: setattr(
        module.CPUModelRunner, "warming_up_model", lambda _: None
    ),
}


class ChangeAfterImport:
    @staticmethod
    def find_spec(name, path, target=None):
        if name not in CHANGES:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_change(module):
            load(module)
            CHANGES[name](module)

        spec.loader.exec_module = load_and_change
        return spec


sys.meta_path.insert(0, ChangeAfterImport)
