"""Which of a converted pipeline's steps scikit-learn would compute in float32, for some data."""

from typing import Any

import numpy as np

from ortcy._graph.description import Description
from ortcy._values.frames import as_frame, column_dtypes, is_float32

Setting = tuple[bool, ...]  # of each switch
_FLOAT32 = np.dtype(np.float32)


class Precisions:
    def __init__(self, description: Description) -> None:
        self._names, self._count = description.feature_names, description.feature_count
        self._groups = [switch.places or range(self._count) for switch in description.switches]
        self.stored: Setting = tuple(switch.is_on for switch in description.switches)
        self._all = (False,) * len(self.stored), (True,) * len(self.stored)
        self._witnesses = [self._names[group[0]] for group in self._groups if self._names]
        self._last: tuple[object, Setting] = None, self.stored

    def _of_dtypes(self, dtypes: list[str]) -> Setting:
        return tuple(is_float32([dtypes[place] for place in group]) for group in self._groups)

    def _of_dict(self, data: dict[Any, Any]) -> Setting:
        for name in self._witnesses:  # a record, which must be quick, shows by these
            if hasattr(data.get(name), "dtype"):
                break
        else:
            return self.stored
        dtypes = [getattr(data.get(name), "dtype", None) for name in self._names]
        # With their classes, for numpy and polars take a dtype to equal much else.
        layout, last = (list(map(type, dtypes)), dtypes), self._last
        if layout != last[0]:
            last = self._last = layout, self._of_dtypes(list(map(str, dtypes)))
        return last[1]

    def setting_for(self, data: Any) -> Setting:
        """Python's own numbers, as in JSON, have no dtype, and so get the stored setting."""
        if type(data) is np.ndarray:
            return self._all[data.dtype == _FLOAT32]
        if isinstance(data, dict):
            return self._of_dict(data)
        if (frame := as_frame(data)) is None:
            return self._all[data.dtype == _FLOAT32] if hasattr(data, "dtype") else self.stored
        layout, last = (frame.names(), frame.layout()), self._last
        if layout != last[0]:
            names = column_dtypes(data, self._names, self._count)
            last = self._last = layout, self._of_dtypes(names)
        return last[1]
