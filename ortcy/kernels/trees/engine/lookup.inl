// A table lookup in each lane of a vector.
#include "trees/engine/shuffles.inl"

template <int Bits, class Key>
ORTCY_INLINE Vector<Key> lookup_in_registers(const Key* table, Vector<Key> index) {
  if constexpr (Bits <= kPermuteBits<Key>) {
    return permute(table, index);
  } else {
    return choose<Bits - 1, Key>(index, lookup_in_registers<Bits - 1>(table, index),
                                 lookup_in_registers<Bits - 1>(table + (1 << (Bits - 1)), index));
  }
}

// Hardware gathers are no faster, and several times slower on patched Intel CPUs.
template <class Index, class Key, size_t... Lane>
ORTCY_INLINE Vector<Key> lookup_in_memory(const Key* table, const uint8_t* bytes,
                                          std::index_sequence<Lane...>) {
  typedef Index Field __attribute__((may_alias));
  return Vector<Key>{table[*reinterpret_cast<const Field*>(bytes + Lane * sizeof(Key))]...};
}

// Each lane's entry of a table of 2^Bits. The index is byte `byte` of the lane, or, with more than
// 8 bits, its first two bytes.
template <int Bits, class Key>
ORTCY_INLINE Vector<Key> lookup(const Key* table, const Vector<Key>& index, size_t byte = 0) {
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
  if constexpr (Bits <= kRegisterBits<Key>) {
    return lookup_in_registers<Bits>(table, index >> (8 * byte));
  } else {
    return lookup_in_memory<std::conditional_t<(Bits > 8), uint16_t, uint8_t>>(
        table, reinterpret_cast<const uint8_t*>(&index) + byte,
        std::make_index_sequence<kLanes<Key>>());
  }
}

// The entries that consecutive bytes name. With more than 8 bits, `high` has the upper bytes.
template <int Bits, size_t... Lane>
ORTCY_INLINE Vector<double> lookup_doubles(const double* table, const uint8_t* low,
                                           const uint8_t* high, std::index_sequence<Lane...>) {
  if constexpr (Bits <= kRegisterBits<int64_t>) {
    return Vector<double>(lookup_in_registers<Bits>(reinterpret_cast<const int64_t*>(table),
                                                    widen_bytes<int64_t>(low)));
  } else if constexpr (Bits > 8) {
    return Vector<double>{table[low[Lane] | high[Lane] << 8]...};
  } else {
    // Loads limit this, so one fetches all the indices.
    std::conditional_t<(sizeof...(Lane) > 4), uint64_t, uint32_t> indices = 0;
    std::memcpy(&indices, low, sizeof...(Lane));
    return Vector<double>{table[uint8_t(indices >> 8 * Lane)]...};
  }
}

// Calls `task.run<Bits>()` for the cheapest lookup that covers `bits`.
template <class Key, int Bits = std::max(kPermuteBits<Key>, 0), class Task>
ORTCY_INLINE void with_lookup_bits(uint32_t bits, const Task& task) {
  if constexpr (Bits > kRegisterBits<Key>) {
    bits > 8 ? task.template run<16>() : task.template run<8>();
  } else {
    bits <= Bits ? task.template run<Bits>() : with_lookup_bits<Key, Bits + 1>(bits, task);
  }
}

// For `lookup_bytewise`, each 16 entries become a window for each of their bytes. A window is
// stored as its XOR with the one before.
template <class Entry>
void arrange_bytewise(Entry* table, size_t size) {
  using Key = KeyOf<Entry>;
  for (size_t first = size; first > 0;) {
    first -= 16;
    uint8_t windows[sizeof(Key)][16] = {};
    for (size_t i = first; i < first + 16; ++i) {
      const Key change = bit_cast<Key>(table[i]) ^ (first ? bit_cast<Key>(table[i - 16]) : 0);
      for (size_t byte = 0; byte < sizeof(Key); ++byte)
        windows[byte][i - first] = uint8_t(change >> 8 * byte);
    }
    std::memcpy(table + first, windows, sizeof windows);
  }
}

// found[b] gets the entries that byte b of each lane names. A window adds nothing for an index
// below its own, so the XORs leave just the right one.
template <size_t Windows, class Key>
ORTCY_INLINE void lookup_bytewise(const Key* table, Bytes index, Vector<Key>* found) {
  const int8_t* window = reinterpret_cast<const int8_t*>(table);
  Bytes bytes[sizeof(Key)] = {};
  index = order_for_joining<Key>(index);
#pragma GCC unroll 4
  for (size_t w = 0; w < Windows; ++w, index -= 16) {
#pragma GCC unroll 8
    for (size_t byte = 0; byte < sizeof(Key); ++byte, window += 16)
      bytes[byte] ^= shuffle_window(window, index);
  }
  join_bytes<Key>(bytes, found);
}
