from .run import Batch as Batch
from .run import Failure as Failure
from .run import Summary as Summary
