from .index.summary import index_folder as index_folder
from .library import Library as Library
from .one_call import compare as compare
from .one_call import match as match
