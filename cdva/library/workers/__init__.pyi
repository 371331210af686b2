from .child import heartbeat as heartbeat
from .executor import Workers as Workers
from .executor import open_executor as open_executor
from .process import ClusterError as ClusterError
from .process import WorkerError as WorkerError
