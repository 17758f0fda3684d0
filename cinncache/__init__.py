"""Inspector for the compilation cache of CINN, PaddlePaddle's kernel compiler.

The command line and its JSON are the interface. `__version__` is the only public Python name.
"""

__all__ = ["__version__"]
__version__ = "0.1.0"
