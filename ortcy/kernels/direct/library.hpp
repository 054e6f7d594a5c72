// What the bundled library does for OrtSession besides listing operators. The session's modules do
// not link to it: they get this table from its `ortcy_library`. Private to ortcy.
#pragma once

#include "common/watch.hpp"
#include "direct/call.hpp"

namespace ortcy::direct {

// What kernels offered during one load.
struct Offers {
  size_t count;
  const RowKernel* last;  // lasts as long as the session, if it is the only one
};

struct Library {
  // Clears `offers`, and collects this thread's there until it is called with null.
  void (*collect_offers)(Offers* offers);
  // Where this thread's `current_watch` lies.
  Watch** (*watch_slot)();
  void (*run)(DirectCall& call);
  void (*defer)(DirectCall* call);
  // As direct::encode for a column of the call's kernel, but returns false in place of throwing.
  bool (*encode)(const DirectCall& call, size_t input, size_t column, const Piece* piece,
                 size_t first, size_t count, ReadText read_text, int32_t* target);
  // The same for one text.
  bool (*encode_one)(const DirectCall& call, size_t input, size_t column, std::string_view text,
                     int32_t* target);
};

}  // namespace ortcy::direct
