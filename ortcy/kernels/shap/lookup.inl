// The walk of trees that have a table, for many rows and for one.

void look_up_tile(const Program& program, const Table& table, const uint32_t* codes, float* sums) {
  Words offsets[kTileVectors] = {};
  uint32_t step = uint32_t(table.players.size());
  for (const Test test : table.tests) {
    const Words* source = reinterpret_cast<const Words*>(codes) + test.source * kTileVectors;
    for (size_t v = 0; v < kTileVectors; ++v)
      offsets[v] += passing(test, source[v], program.codes.set_words()) & step;
    step *= 2;
  }
  add_entries(table.values.data(), offsets, kTileVectors, table.players.data(),
              table.players.size(), reinterpret_cast<Floats*>(sums));
}

void look_up_row(const Program& program, const Table& table, const uint32_t* codes, float* sums) {
  size_t entry = 0;
  for (size_t i = 0; i < table.tests.size(); ++i)
    entry |= size_t(program.codes.passes(table.tests[i], codes[table.tests[i].source])) << i;
  const float* values = &table.values[entry * table.players.size()];
  for (const uint32_t player : table.players) sums[player] += *values++;
}
