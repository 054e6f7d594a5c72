from ortcy._dtypes import Array
from ortcy.metadata import Dimension

def shaped(array: Array, dimensions: tuple[Dimension, ...]) -> Array: ...
