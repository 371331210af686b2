from .find import find_duplicates as find_duplicates
from .results import Duplicates as Duplicates
