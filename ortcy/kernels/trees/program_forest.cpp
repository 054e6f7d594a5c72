#include "trees/program_forest.hpp"

#include <atomic>

#include "common/refuse.hpp"
#include "trees/narrowing.hpp"

namespace ortcy::trees {
namespace {

// An entry of the process's list of shared forests. No thread ever waits for another here, so a
// forked child can use the list whatever its parent was doing. Slots are reused, and never freed.
struct Slot {
  static constexpr int kFree = 0, kBeingWritten = -1;

  // Fails unless the slot has a forest. Its fields then stay as they are until `leave`.
  bool enter() {
    for (int count = users; count > 0;)
      if (users.compare_exchange_weak(count, count + 1)) return true;
    return false;
  }
  void leave() { --users; }

  std::atomic<int> users{kBeingWritten};  // the forest, and the threads that are reading
  std::string token;
  std::weak_ptr<const ProgramForest::Shared> forest;
  Slot* next = nullptr;
};

std::atomic<Slot*> first_slot{nullptr};

Slot& claim_slot() {
  for (Slot* slot = first_slot; slot; slot = slot->next)
    if (int free = Slot::kFree; slot->users.compare_exchange_strong(free, Slot::kBeingWritten))
      return *slot;
  Slot* const slot = new Slot;
  while (!first_slot.compare_exchange_weak(slot->next, slot)) continue;
  return *slot;
}

}  // namespace

struct ProgramForest::Shared {
  ~Shared() {
    if (slot) slot->leave();
  }

  Shape shape;
  Scorers scorers;
  Slot* slot = nullptr;
};

ProgramForest::ProgramForest(Ensemble ensemble, const std::string& token)
    : shape_{columns_read(ensemble.forest), ensemble.rules.labels.size(),
             size_t(ensemble.forest.target_count)} {
  if (token.empty()) {
    ensemble_ = std::move(ensemble);
    return;
  }
  const auto shared = std::make_shared<Shared>();
  shared->shape = shape_;
  if (ensemble.has_double_tests)
    shared->scorers = scorers_of_both_types(std::move(ensemble));
  else
    shared->scorers.floats = Scorer::create(std::move(ensemble), DenseRows<float>{});
  Slot& slot = claim_slot();
  slot.token = token;
  slot.forest = shared_ = shared;
  shared->slot = &slot;
  slot.users = 1;
}

ProgramForest::ProgramForest(const std::string& token) {
  for (Slot* slot = first_slot; slot && !shared_; slot = slot->next) {
    if (!slot->enter()) continue;
    if (slot->token == token) shared_ = slot->forest.lock();
    slot->leave();
  }
  if (!shared_)
    refuse(
        "the program shares a forest with another one, which is not loaded; load that one first");
  shape_ = shared_->shape;
}

std::shared_ptr<const Scorer> ProgramForest::take_scorer(bool of_doubles) {
  if (!shared_)
    return Scorer::create(std::move(ensemble_),
                          of_doubles ? AnyRows(DenseRows<double>{}) : DenseRows<float>{});
  const Scorer* const scorer =
      (of_doubles ? shared_->scorers.doubles : shared_->scorers.floats).get();
  if (!scorer) refuse("a shared forest with float thresholds cannot read doubles");
  return {shared_, scorer};
}

}  // namespace ortcy::trees
