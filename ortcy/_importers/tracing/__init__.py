"""Compiles the user's own numpy and pandas code, by running it once on stand-ins.

Start at `tracer`, which runs a step, and `trace`, which says how a trace ends. The other modules
fall into four groups:

- What the code may see and do: `scopes`, `purity`, `bytecode`, `views`, `namespaces`, `guards`,
  `logs` and `summaries`.
- What stands for its data: `stand_ins`, over a `tables.Table` of `columns.Column` objects.
- numpy's and pandas' operations on those, by subject: `arrays`, `frames`, `strings`, `date_methods`
  and their neighbours. `intervals` and `rounded` deal with results that are not exact.
- Functions of one value or one row: `cells` follows them, and `cached` calls those that it cannot.
"""
