// The steps of support vector machines, neighbours and Gaussian processes.
#include <cmath>
#include <limits>
#include <tuple>

#include "rows/samples.hpp"
#include "rows/step.hpp"

namespace ortcy::rows {
namespace {

// Hands out a step's spare memory in aligned parts. Without memory it only counts.
class Carver {
 public:
  explicit Carver(char* memory = nullptr) : memory_(memory) {}
  template <class T>
  T* take(size_t count) {
    T* const part = memory_ ? reinterpret_cast<T*>(memory_ + used_) : nullptr;
    used_ += (count * sizeof(T) / kPadding + 1) * kPadding;
    return part;
  }
  size_t used() const { return used_; }

 private:
  char* memory_;
  size_t used_ = 0;
};

template <class T>
class Sum final : public Step {
 public:
  Sum(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        comparison_(instruction, blueprint.program.format, blueprint.isa),
        terms_(comparison_.tile_count()) {
    const Formula& formula = instruction.formula;
    const size_t count = formula.sample_count;
    const std::vector<T> numbers = std::move(std::get<std::vector<T>>(instruction.numbers));
    const T* const weights = numbers.data() + numbers.size() - width_ * (count + 1);
    // A support vector counts only in the pairs of its own class, so most tiles are all zeros.
    std::vector<std::pair<const T*, size_t>> kept;
    for (size_t tile = 0; tile < terms_.size(); ++tile) {
      for (size_t j = 0; j < width_; ++j) {
        const T* const own = weights + j * (count + 1) + tile * kTile;
        const size_t size = std::min(kTile, count - tile * kTile);
        if (std::all_of(own, own + size, [](T weight) { return weight == 0; })) continue;
        terms_[tile].push_back({j, formula.registers[j], kept.size() * kTile});
        kept.emplace_back(own, size);
      }
    }
    weights_ = AlignedNumbers<T>(kept.size() * kTile);
    for (size_t i = 0; i < kept.size(); ++i)
      std::copy_n(kept[i].first, kept[i].second, weights_.data + i * kTile);
    for (size_t j = 0; j < width_; ++j) biases_.push_back(weights[j * (count + 1) + count]);
    last_size_ = (count - 1) % kTile + 1;
    has_formula_ = !formula.operations.empty();
  }

  size_t spare_bytes(size_t rows) const override {
    Carver carver;
    carve(carver, rows);
    return carver.used();
  }

  void run(const Block& block) const override {
    Carver carver(block.spare);
    const auto [rows, registers, totals] = carve(carver, block.count);
    const size_t size = comparison_.row_size(), count = block.count;
    to_rows(operands<T>(block), operand_count_, count, rows, size);
    for (size_t i = 0; i < count; ++i) comparison_.prepare(rows + i * size);
    std::fill_n(totals, width_ * count * kLanes, 0.0);
    for (size_t tile = 0; tile < terms_.size(); ++tile) {
      for (size_t first = 0; first < count; first += kRows) {
        const size_t own = std::min(kRows, count - first);
        comparison_.evaluate(tile, rows + first * size, own, registers);
        for (const Term& term : terms_[tile]) {
          T* const values = Comparison<T>::register_in(registers, term.source);
          for (size_t i = 0; has_formula_ && tile + 1 == terms_.size() && i < own; ++i)
            std::fill(values + i * kTile + last_size_, values + (i + 1) * kTile, T(0));
          comparison_.loops.add_weighted(values, own, weights_.data + term.weights,
                                         totals + (term.result * count + first) * kLanes);
        }
      }
    }
    const Columns<T> out = results<T>(block);
    for (size_t j = 0; j < width_; ++j)
      for (size_t i = 0; i < count; ++i) {
        double* const lanes = totals + (j * count + i) * kLanes;
        for (size_t half = kLanes / 2; half; half /= 2)
          for (size_t lane = 0; lane < half; ++lane) lanes[lane] += lanes[lane + half];
        out[j][i] = T(lanes[0] + biases_[j]);
      }
  }

 private:
  static constexpr size_t kRows = Comparison<T>::kRows, kLanes = SampleLoops<T>::kSumLanes;
  struct Term {
    size_t result, source, weights;
  };

  std::tuple<T*, T*, double*> carve(Carver& carver, size_t rows) const {
    return {carver.take<T>(rows * comparison_.row_size()), carver.take<T>(comparison_.spare_size()),
            carver.take<double>(width_ * rows * kLanes)};
  }

  Comparison<T> comparison_;
  std::vector<std::vector<Term>> terms_;  // by tile
  AlignedNumbers<T> weights_;
  std::vector<T> biases_;
  size_t last_size_;
  bool has_formula_;
};

// The least values so far in increasing order, equal ones by their places, and NaN last.
template <class T>
struct Neighbours {
  struct Entry {
    T value;
    uint32_t place;

    bool precedes(const Entry& other) const {
      if (value < other.value) return true;
      if (other.value != other.value) return value == value || place < other.place;
      return value == other.value && place < other.place;
    }
  };

  void offer(Entry entry) {
    if (size == wanted && !entry.precedes(entries[size - 1])) return;
    size += size < wanted;
    size_t at = size - 1;
    for (; at > 0 && entry.precedes(entries[at - 1]); --at) entries[at] = entries[at - 1];
    entries[at] = entry;
  }
  // No value above it can still get in.
  T worst() const {
    const bool is_open = size < wanted || std::isnan(entries[size - 1].value);
    return is_open ? std::numeric_limits<T>::infinity() : entries[size - 1].value;
  }

  Entry* entries;
  size_t wanted, size;
};

template <class T>
class NearestStep : public Step {
 protected:
  NearestStep(const Instruction& instruction, const Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        wanted_(width_ / 2),
        sample_count_(instruction.formula.sample_count) {}

  Neighbours<T>* carve_lists(Carver& carver, size_t rows) const {
    auto* const lists = carver.take<Neighbours<T>>(rows);
    auto* const entries = carver.take<typename Neighbours<T>::Entry>(rows * wanted_);
    for (size_t i = 0; lists && i < rows; ++i) lists[i] = {entries + i * wanted_, wanted_, 0};
    return lists;
  }
  void write(const Block& block, const Neighbours<T>* lists) const {
    for (size_t j = 0; j < wanted_; ++j) {
      int32_t* const places = results<int32_t>(block)[j];
      T* const values = results<T>(block)[wanted_ + j];
      for (size_t i = 0; i < block.count; ++i)
        places[i] = int32_t(lists[i].entries[j].place), values[i] = lists[i].entries[j].value;
    }
  }

  size_t wanted_, sample_count_;
};

// By any formula, whose last register decides.
template <class T>
class Nearest final : public NearestStep<T> {
 public:
  Nearest(Instruction& instruction, Blueprint& blueprint)
      : NearestStep<T>(instruction, blueprint),
        comparison_(instruction, blueprint.program.format, blueprint.isa),
        key_(instruction.formula.operations.size()) {}

  size_t spare_bytes(size_t rows) const override {
    Carver carver;
    carve(carver, rows);
    return carver.used();
  }

  void run(const Block& block) const override {
    Carver carver(block.spare);
    const auto [rows, registers, lists] = carve(carver, block.count);
    const size_t size = comparison_.row_size();
    to_rows(this->template operands<T>(block), this->operand_count_, block.count, rows, size);
    for (size_t i = 0; i < block.count; ++i) comparison_.prepare(rows + i * size);
    uint32_t places[kTile];
    for (size_t tile = 0; tile < comparison_.tile_count(); ++tile) {
      for (size_t i = 0; i < block.count; ++i) {
        comparison_.evaluate(tile, rows + i * size, 1, registers);
        const T* const keys = Comparison<T>::register_in(registers, key_);
        const size_t found =
            comparison_.loops.between(keys, kTile, T(NAN), lists[i].worst(), places);
        for (size_t n = 0; n < found && tile * kTile + places[n] < this->sample_count_; ++n)
          lists[i].offer({keys[places[n]], uint32_t(tile * kTile + places[n])});
      }
    }
    this->write(block, lists);
  }

 private:
  std::tuple<T*, T*, Neighbours<T>*> carve(Carver& carver, size_t rows) const {
    return {carver.take<T>(rows * comparison_.row_size()), carver.take<T>(comparison_.spare_size()),
            this->carve_lists(carver, rows)};
  }

  Comparison<T> comparison_;
  size_t key_;
};

// By the Euclidean distance or its square. A product in floats gives lower bounds, which only
// shortlist: the exact distances of the few that remain decide.
template <class T>
class NearestBySquares final : public NearestStep<T> {
 public:
  NearestBySquares(Instruction& instruction, Blueprint& blueprint)
      : NearestStep<T>(instruction, blueprint),
        features_(instruction.formula.features),
        takes_root_(!instruction.formula.operations.empty()),
        part_(part_size(this->sample_count_)),
        slack_(float(features_ + 16) * 0x1p-22f),
        samples_(instruction.take_numbers<T>()),
        expansion_(samples_.data(), this->sample_count_, features_, part_, 1, slack_,
                   blueprint.isa),
        loops_(SampleLoops<float>::of(blueprint.isa)) {}

  static bool suits(const Instruction& instruction) {
    const Formula& formula = instruction.formula;
    const auto& operations = formula.operations;
    const bool is_root = operations.size() == 1 && operations[0].function == Function::Sqrt &&
                         operations[0].arguments[0].source == Formula::Source::Register;
    if (formula.measure != Measure::Squares || !(is_root || operations.empty())) return false;
    const T* const samples = std::get<std::vector<T>>(instruction.numbers).data();
    return formula.features < 1 << 16 &&
           Expansion<T, float>::largest_square(samples, formula.sample_count, formula.features) <
               1e28;
  }

  size_t spare_bytes(size_t rows) const override {
    Carver carver;
    carve(carver, rows);
    return carver.used();
  }

  void run(const Block& block) const override {
    Carver carver(block.spare);
    const auto [rows, prepared, squares, bounds, places, lists] = carve(carver, block.count);
    const size_t size = expansion_.row_size();
    to_rows(this->template operands<T>(block), features_, block.count, rows, features_);
    for (size_t i = 0; i < block.count; ++i)
      squares[i] = expansion_.prepare(rows + i * features_, prepared + i * size);
    for (size_t start = 0; start < this->sample_count_; start += part_) {
      for (size_t first = 0; first < block.count; first += kRows) {
        const size_t own = std::min(kRows, block.count - first);
        expansion_.multiply(start / part_, prepared + first * size, size, own, bounds);
        for (size_t i = first; i < first + own; ++i)
          search(rows + i * features_, squares[i], start, bounds + (i - first) * part_, places,
                 lists[i]);
      }
    }
    this->write(block, lists);
  }

 private:
  static constexpr size_t kRows = 6, kMostInPart = 4096, kAtOnce = 8;
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  static size_t part_size(size_t count) {
    const size_t parts = (count + kMostInPart - 1) / kMostInPart;
    return ((count + parts - 1) / parts + 63) / 64 * 64;
  }
  std::tuple<T*, float*, float*, float*, uint32_t*, Neighbours<T>*> carve(Carver& carver,
                                                                          size_t rows) const {
    return {carver.take<T>(rows * features_),
            carver.take<float>(rows * expansion_.row_size()),
            carver.take<float>(rows),
            carver.take<float>(kRows * part_),
            carver.take<uint32_t>(part_ + kAtOnce),
            this->carve_lists(carver, rows)};
  }

  // Above every square that could tie with the worst so far.
  float limit_of(const Neighbours<T>& list) const {
    const double worst = list.worst();
    return float((takes_root_ ? worst * worst : worst) * (1 + slack_) + 1e-30);
  }

  void search(const T* row, float square, size_t start, const float* bounds, uint32_t* places,
              Neighbours<T>& list) const {
    const bool is_ordinary = square < kInfinity;
    float low = NAN, high = is_ordinary ? limit_of(list) : kInfinity;
    if (is_ordinary && start == 0 && list.wanted <= SampleLoops<float>::kMostBounded) {
      const float bound = loops_.bound(bounds, part_, list.wanted);
      high = bound + 16 * slack_ * (std::abs(bound) + square);
    }
    for (;;) {
      size_t found = loops_.between(bounds, part_, low, high, places);
      while (found && start + places[found - 1] >= this->sample_count_) --found;
      offer_exactly(row, start, places, found, list);
      if (!(limit_of(list) > high)) return;
      low = high, high = limit_of(list);
    }
  }

  // Several sums advance together, for each term waits for the one before.
  void offer_exactly(const T* row, size_t start, uint32_t* places, size_t count,
                     Neighbours<T>& list) const {
    std::fill_n(places + count, kAtOnce, 0);
    for (size_t first = 0; first < count; first += kAtOnce) {
      const T* samples[kAtOnce];
      T sums[kAtOnce] = {};
      for (size_t j = 0; j < kAtOnce; ++j)
        samples[j] = samples_.data() + (start + places[first + j]) * features_;
      for (size_t k = 0; k < features_; ++k)
        for (size_t j = 0; j < kAtOnce; ++j)
          sums[j] += (row[k] - samples[j][k]) * (row[k] - samples[j][k]);
      for (size_t j = 0; j < kAtOnce && first + j < count; ++j)
        list.offer(
            {takes_root_ ? std::sqrt(sums[j]) : sums[j], uint32_t(start + places[first + j])});
    }
  }

  size_t features_;
  bool takes_root_;
  size_t part_;  // the samples of one product
  float slack_;  // above the product's error, relative to the two squared lengths
  std::vector<T> samples_;
  Expansion<T, float> expansion_;
  SampleLoops<float> loops_;
};

// libsvm's search for the probabilities p that make p' q p least, with its rule for stopping.
template <class T>
class Couple final : public Step {
 public:
  Couple(Instruction& instruction, Blueprint& blueprint) : Step(instruction, blueprint.layouts) {}

  size_t spare_bytes(size_t) const override { return (width_ + 2) * width_ * sizeof(T); }

  void run(const Block& block) const override {
    T *const q = reinterpret_cast<T*>(block.spare), *const p = q + operand_count_;
    for (size_t i = 0; i < block.count; ++i) {
      to_rows(operands<T>(block).below(i), operand_count_, 1, q, 0);
      search(q, p, p + width_);
      for (size_t j = 0; j < width_; ++j) results<T>(block)[j][i] = p[j];
    }
  }

 private:
  void search(const T* q, T* p, T* qp) const {
    const size_t k = width_;
    std::fill_n(p, k, 1 / T(k));
    for (size_t sweep = 0; sweep < std::max<size_t>(100, k); ++sweep) {
      T pqp = 0, error = 0;
      for (size_t t = 0; t < k; ++t) {
        qp[t] = 0;
        for (size_t j = 0; j < k; ++j) qp[t] += q[t * k + j] * p[j];
        pqp += p[t] * qp[t];
      }
      if (std::isnan(pqp)) return std::fill(p, p + k, pqp);
      for (size_t t = 0; t < k; ++t) error = std::max(error, std::abs(qp[t] - pqp));
      if (error < T(0.005) / T(k)) return;
      for (size_t t = 0; t < k; ++t) {
        const T step = (pqp - qp[t]) / q[t * k + t], shrink = 1 / (1 + step);
        p[t] += step;
        pqp = (pqp + step * (step * q[t * k + t] + 2 * qp[t])) * shrink * shrink;
        for (size_t j = 0; j < k; ++j)
          qp[j] = (qp[j] + step * q[t * k + j]) * shrink, p[j] *= shrink;
      }
    }
  }
};

}  // namespace

std::unique_ptr<Step> make_sample_step(Instruction& instruction, Blueprint& blueprint) {
  if (instruction.opcode == Opcode::Sum)
    return make_typed<Sum, float, double>(instruction, blueprint);
  if (instruction.opcode == Opcode::Couple)
    return make_typed<Couple, float, double>(instruction, blueprint);
  const auto suits = instruction.kind == Kind::Float ? NearestBySquares<float>::suits
                                                     : NearestBySquares<double>::suits;
  return suits(instruction) ? make_typed<NearestBySquares, float, double>(instruction, blueprint)
                            : make_typed<Nearest, float, double>(instruction, blueprint);
}

}  // namespace ortcy::rows
