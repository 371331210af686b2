from .find import Duplicates as Duplicates
from .find import find_duplicates as find_duplicates
