#include "trees/engine/chooser.hpp"

#include <chrono>
#include <utility>

namespace ortcy::trees {
namespace {

// The first of a rival's turns finds the caches cold.
constexpr size_t kTurns = 3;
constexpr size_t kProbeRows = 8;
// A rival that is this far behind, by more than cold caches explain, gets no more turns.
constexpr double kHopeless = 3, kWarmUpNanoseconds = 100'000;
// No processor runs a method this much faster than its estimate.
constexpr double kMostCyclesPerNanosecond = 7;
// Between two trials lie so many times the last one's duration, but no more than so many calls.
constexpr double kPausePerTrial = 16, kLongestPause = 1 << 16;
// A thread counts its calls in lots, so that threads seldom write to memory that they share.
constexpr int32_t kLot = 17;

constexpr auto kRelaxed = std::memory_order_relaxed;

}  // namespace

template <class T, class S>
Chooser<T, S>::Chooser(Methods<T, S> methods, size_t width) : width_(width) {
  std::vector<bool> plausible(methods.size());
  for (size_t i = 0, rows = 1; i < classes_.size(); ++i) {
    SizeClass& size = classes_[i];
    const size_t most = size.most_rows = kMostRows[i];
    while (rows <= most) class_of_[rows++] = static_cast<uint8_t>(i);
    const double ceiling = plausible_cycles(methods, most);
    for (size_t k = 0; k < methods.size(); ++k) {
      if (methods[k]->cost(most).low > ceiling) continue;
      size.rivals.push_back(methods[k].get());
      plausible[k] = true;
    }
    std::stable_sort(size.rivals.begin(), size.rivals.end(), [&](auto* a, auto* b) {
      return a->cost(most).likely() < b->cost(most).likely();
    });
    size.chosen = size.rivals[0];
    size.contested = size.rivals.size() > 1;
  }
  for (size_t k = 0; k < methods.size(); ++k)
    if (plausible[k]) methods_.push_back(std::move(methods[k]));
}

template <class T, class S>
void Chooser<T, S>::score(RowSpan<T> rows, S* scores) const {
  SizeClass& size = classes_[class_of_[rows.count]];
  if (size.contested) {
    thread_local int32_t uncounted = 0;
    if (size.calls_to_trial.load(kRelaxed) <= 0) {
      const std::unique_lock lock(size.trial, std::try_to_lock);
      if (lock && size.calls_to_trial.load(kRelaxed) <= 0)
        return score_on_trial(size, rows, scores);
    } else if (++uncounted == kLot) {
      size.calls_to_trial.fetch_sub(std::exchange(uncounted, 0), kRelaxed);
    }
  }
  size.chosen.load(kRelaxed)->score(rows, scores);
}

template <class T, class S>
void Chooser<T, S>::score_on_trial(SizeClass& size, RowSpan<T> rows, S* scores) const {
  const Method<T, S>& method = *size.rivals[size.rival];
  const Cycles cost = method.cost(size.most_rows);
  // A rival that may be very slow is first tried on a few rows.
  const bool probes = size.rival > 0 && size.turn == 0 && cost.high > kHopeless * cost.low;
  const RowSpan<T> tried = rows.slice(0, probes ? kProbeRows : rows.count);
  const auto start = std::chrono::steady_clock::now();
  method.score(tried, scores);
  const double taken =
      std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
  if (tried.count < rows.count)
    size.rivals[0]->score(rows.slice(tried.count, rows.count), scores + tried.count * width_);

  // Calls of one class differ in size, so each is scaled to the largest.
  const double scale = cost.low / method.cost(tried.count).low;
  double& least = size.least_nanoseconds;
  if (size.rival == 0 && size.turn == 0) {
    least = std::numeric_limits<double>::infinity();
    size.spent_nanoseconds = 0;
  }
  if (tried.count == rows.count && taken * scale < least) {
    least = taken * scale;
    size.fastest = size.rival;
  }
  size.spent_nanoseconds += taken;
  const bool hopeless = (taken - kWarmUpNanoseconds) * scale > kHopeless * least;
  if (++size.turn < kTurns && !hopeless) return;
  size.turn = 0;
  while (++size.rival < size.rivals.size())
    if (size.rivals[size.rival]->cost(size.most_rows).low < kMostCyclesPerNanosecond * least)
      return;
  end_trial(size);
}

template <class T, class S>
void Chooser<T, S>::end_trial(SizeClass& size) {
  // An upset may be a disturbed timing, so it does not lengthen the pause.
  const double earned = kPausePerTrial * size.spent_nanoseconds / (size.least_nanoseconds + 1);
  size.pause =
      int32_t(std::min(std::max(earned, (size.fastest ? 1.0 : 4.0) * size.pause), kLongestPause));
  std::swap(size.rivals[0], size.rivals[size.fastest]);
  size.rival = 0;
  size.chosen.store(size.rivals[0], kRelaxed);
  size.calls_to_trial.store(size.pause, kRelaxed);
}

template class Chooser<float>;
template class Chooser<float, double>;
template class Chooser<double>;

}  // namespace ortcy::trees
