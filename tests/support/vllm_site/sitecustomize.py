"""Changes to vLLM's processes, which Python makes at their start if this folder is on its path.

Nearly all of a start goes on imports, in two processes, so these are made a third quicker. Other processes are left as
they are.
"""

import gc
import importlib.machinery
import os
import sys

# vLLM imports these if it finds them, for audio inputs and the like. They are here only for the sake of other tests.
UNUSED_PACKAGES = ["ml_dtypes", "scipy"]


def import_less(_):
    sys.modules.update(dict.fromkeys(UNUSED_PACKAGES))
    gc.set_threshold(200_000)  # Imports make a million objects and next to no garbage.


# Each is called with its module, once that is imported. The first module is the first that vLLM imports.
CHANGES = {"vllm.version": import_less}

# These let model runner V2 start on a CPU, under Triton's interpreter.
if os.environ.get("TRITON_INTERPRET"):
    CHANGES["vllm.triton_utils.importing"] = lambda module: setattr(module, "HAS_TRITON", True)
    # The profile run computes NaNs, which the interpreter refuses.
    CHANGES["vllm.v1.worker.cpu.model_runner"] = lambda module: setattr(
        module.CPUModelRunner, "warming_up_model", lambda _: None
    )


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
