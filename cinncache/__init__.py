"""Inspector for the compilation cache of CINN, PaddlePaddle's kernel compiler.

The names below are public, and so are the attributes of results that have the name of a JSON key.
"""

from cinncache.api import Build, Catalog, decode, diff, read
from cinncache.errors import Error
from cinncache.version import VERSION

__all__ = ["Build", "Catalog", "Error", "__version__", "decode", "diff", "read"]
__version__ = VERSION
