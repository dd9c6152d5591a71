"""Counts tensor operations and their bytes. On a GPU these two are the cost, and they count the same anywhere."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

LOOK_UPS = {"index", "index_select", "gather", "take"}


class Traffic(TorchDispatchMode):
    """Adds up what each operation reads and writes, as if no cache held any of it. Views and allocations are free."""

    operations = 0
    bytes = 0

    def add(self, read, written):
        """One operation. Call this for a kernel that torch does not see."""
        self.operations += 1
        tensors = filter(torch.is_tensor, tree_leaves((read, written)))
        self.bytes += sum(tensor.numel() * tensor.itemsize for tensor in tensors)

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        result = operation(*arguments, **keywords or {})
        name = operation.overloadpacket.__name__
        if name in LOOK_UPS:  # It reads only what it returns.
            self.add((result, *arguments[1:]), result)
        elif name == "index_copy_":  # It writes only what it is given.
            self.add(arguments[1:], arguments[-1])
        elif "empty" not in name and not (operation.is_view and _share_memory(arguments[0], tree_leaves(result)[0])):
            self.add(arguments, result)
        return result


def _share_memory(source, result):
    """Some operations that may give a view, such as `reshape` and `to`, copy when they must."""
    return source.untyped_storage().data_ptr() == result.untyped_storage().data_ptr()
