from .find import find_duplicates as find_duplicates
from .quarantining.run import quarantine as quarantine
from .quarantining.run import restore as restore
from .results import Duplicates as Duplicates
