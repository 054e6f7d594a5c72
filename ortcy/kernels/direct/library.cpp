#include "direct/library.hpp"

#include "ortcy/op.hpp"

namespace ortcy::direct {
namespace {

thread_local Offers* collected = nullptr;

void collect_offers(Offers* offers) {
  collected = offers;
  if (offers) *offers = {};
}

Watch** watch_slot() { return &current_watch; }

bool try_encode(const DirectCall& call, size_t input, size_t column, const Piece* piece,
                size_t first, size_t count, ReadText read_text, int32_t* target) {
  try {
    encode({call.kernel, call.texts, input, column}, *piece, first, count, read_text, target);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

bool try_encode_one(const DirectCall& call, size_t input, size_t column, std::string_view text,
                    int32_t* target) {
  try {
    *target = Encoder{call.kernel, call.texts, input, column}(text);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

constexpr Library kLibrary{collect_offers, watch_slot, run, defer, try_encode, try_encode_one};

}  // namespace
}  // namespace ortcy::direct

void ortcy::offer(const RowKernel& kernel) {
  if (direct::Offers* const offers = direct::collected) *offers = {offers->count + 1, &kernel};
}

ORTCY_EXPORT const ortcy::direct::Library* ortcy_library() { return &ortcy::direct::kLibrary; }
