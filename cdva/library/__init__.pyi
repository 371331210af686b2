from .library import Library as Library
from .library import index_folder as index_folder
from .library import match as match
