// The step that scores CatBoost's symmetric trees, with the counters that they read.
#include <limits>
#include <map>
#include <optional>
#include <type_traits>

#include "rows/categories.hpp"
#include "rows/step.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace ortcy::rows {
namespace {

constexpr size_t kTile = 256;  // rows whose bins are held at once
constexpr uint64_t kMixer = 0x4906BA494954CB65;
// A dense table may have this many entries, or this many for each key.
constexpr size_t kFewEntries = 4096, kEntriesAKey = 16, kMostEntries = size_t(1) << 30;

constexpr uint64_t mixed(uint64_t key, uint64_t part) { return kMixer * (key + kMixer * part); }

// The key of one category is its hash times the mixer twice. Newton's method finds the inverse.
constexpr uint64_t kUnmixer = [] {
  uint64_t inverse = 1;
  for (int i = 0; i < 6; ++i) inverse *= 2 - kMixer * kMixer * inverse;
  return inverse;
}();
static_assert(mixed(0, 7) * kUnmixer == 7);

struct BinTest {
  size_t offset;  // of the bin's column in a tile
  int8_t limit;   // less 128, as the bins are
};

struct Tree {
  const BinTest* tests;
  size_t depth;
  const double* leaves;
};

// The table of a combination is dense if it has `digits`. Otherwise `codes` finds a key's entry.
struct Combination {
  struct Digit {
    size_t code;  // among the step's coded categories
    int32_t weight;
  };

  std::vector<size_t> operands;
  std::vector<BinTest> tests;
  std::vector<Digit> digits{};
  std::optional<NumberCodes> codes{};
  size_t width = 0, size = 0;
  std::vector<int8_t> entries{};  // `size` for each of `width` bins
};

// A category whose hashes are known. Code 0 stands for all others.
class Coded {
 public:
  Coded(size_t operand_index, std::vector<int64_t> known)
      : operand(operand_index), hashes(std::move(known)) {
    if (!find_slots()) codes_.emplace(hashes.data(), hashes.size());
  }

  void encode(const int64_t* column, size_t count, int32_t* __restrict codes) const {
    if (codes_) return codes_->encode(column, count, codes);
    for (size_t i = 0; i < count; ++i) {
      const int32_t index = slots_[slot_of(column[i])];
      codes[i] = (index + 1) & -int32_t(hashes[size_t(index)] == column[i]);
    }
  }

  size_t operand;
  std::vector<int64_t> hashes;

 private:
  size_t slot_of(int64_t hash) const { return size_t(uint64_t(hash) * factor_ >> shift_); }

  // A few hashes each get a slot of their own, in a table so roomy that a few factors will do.
  bool find_slots() {
    const size_t count = hashes.size();
    if (count == 0 || count > 256) return false;
    while (size_t(1) << (64 - shift_) < count * count / 4) --shift_;
    for (int attempt = 0; attempt < 64; ++attempt, factor_ *= kMixer) {
      slots_.assign(size_t(1) << (64 - shift_), 0);
      for (size_t i = 0; i < count; ++i) slots_[slot_of(hashes[i])] = uint8_t(i);
      size_t alone = 0;
      while (alone < count && slots_[slot_of(hashes[alone])] == alone) ++alone;
      if (alone == count) return true;
    }
    return false;
  }

  uint64_t factor_ = kMixer;
  int shift_ = 58;
  std::vector<uint8_t> slots_;
  std::optional<NumberCodes> codes_;  // for more hashes than that
};

#define ORTCY_PER_ISA "rows/symmetric.inl"
#include "common/per_isa.hpp"

std::vector<BinTest> in_tile(const std::vector<SymmetricTrees::Test>& tests) {
  std::vector<BinTest> placed;
  for (const auto [bin, limit] : tests) placed.push_back({bin * kTile, int8_t(limit - 128)});
  return placed;
}

class SymmetricStep final : public Step {
 public:
  SymmetricStep(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        rankings_(std::move(instruction.symmetric.rankings)),
        equalities_(std::move(instruction.symmetric.equalities)),
        bin_count_(instruction.symmetric.bin_count),
        tests_(in_tile(instruction.symmetric.tests)),
        leaves_(instruction.take_numbers<double>()),
        isa_(blueprint.isa) {
    const SymmetricTrees& stored = instruction.symmetric;
    for (const auto& combination : stored.combinations) learn_hashes(combination);
    for (const auto& combination : stored.combinations) add(combination);
    Tree next{tests_.data(), 0, leaves_.data()};
    for (const size_t depth : stored.depths) {
      small_trees_ += small_trees_ == trees_.size() && depth <= 8 && width_ == 1;
      trees_.push_back({next.tests, depth, next.leaves});
      next.tests += depth, next.leaves += width_ << depth;
    }
  }

  size_t spare_bytes(size_t rows) const override {
    const size_t sums = std::min(rows, kTile) * width_ * sizeof(double);
    return sums + (coded_.size() * (sizeof(int32_t) + 1) + bin_count_) * kTile + kPadding;
  }

  void run(const Block& block) const override {
    char* const spare = block.spare + -reinterpret_cast<uintptr_t>(block.spare) % kPadding;
    auto* const bins = reinterpret_cast<int8_t*>(spare);
    auto* const codes = reinterpret_cast<int32_t*>(bins + bin_count_ * kTile);
    auto* const bytes = reinterpret_cast<uint8_t*>(codes + coded_.size() * kTile);
    auto* const sums = reinterpret_cast<double*>(bytes + coded_.size() * kTile);
    for (size_t begin = 0; begin < block.count; begin += kTile) {
      const size_t count = std::min(kTile, block.count - begin);
      fill_bins(block, begin, count, codes, bytes, bins);
      std::fill_n(sums, count * width_, 0.0);
      ORTCY_FOR_ISA(isa_, SymmetricLoops::add_trees)(trees_, small_trees_, width_, bins, count,
                                                     sums);
      to_columns(sums, width_, width_, count, results<double>(block).below(begin));
    }
  }

 private:
  void learn_hashes(const SymmetricTrees::Combination& stored) {
    if (stored.operands.size() != 1 || !stored.tests.empty()) return;
    if (!code_of_operand_.emplace(stored.operands[0], coded_.size()).second) return;
    std::vector<int64_t> hashes;
    for (const int64_t key : stored.keys) hashes.push_back(int64_t(uint64_t(key) * kUnmixer));
    coded_.emplace_back(stored.operands[0], std::move(hashes));
  }

  // Lists the key of each entry of a dense table, or nothing if that would be too large.
  std::vector<int64_t> every_key(const SymmetricTrees::Combination& stored) const {
    if (stored.operands.empty() || stored.tests.size() > 8) return {};
    const size_t most = std::clamp(kEntriesAKey * stored.keys.size(), kFewEntries, kMostEntries);
    std::vector<int64_t> keys{0}, longer;
    for (const size_t operand : stored.operands) {
      const auto code = code_of_operand_.find(operand);
      if (code == code_of_operand_.end()) return {};
      const std::vector<int64_t>& hashes = coded_[code->second].hashes;
      if ((keys.size() * (hashes.size() + 1)) << stored.tests.size() > most) return {};
      longer.clear();
      for (const int64_t key : keys) {
        longer.push_back(int64_t(mixed(uint64_t(key), uint64_t(1) << 40)));  // no hash is so long
        for (const int64_t hash : hashes)
          longer.push_back(int64_t(mixed(uint64_t(key), uint64_t(hash))));
      }
      keys.swap(longer);
    }
    longer.clear();
    for (const int64_t start : keys) {
      for (size_t bits = 0; bits < size_t(1) << stored.tests.size(); ++bits) {
        uint64_t key = uint64_t(start);
        for (size_t k = 0; k < stored.tests.size(); ++k) key = mixed(key, bits >> k & 1);
        longer.push_back(int64_t(key));
      }
    }
    return longer;
  }

  void add(const SymmetricTrees::Combination& stored) {
    Combination combination{stored.operands, in_tile(stored.tests)};
    NumberCodes codes(stored.keys.data(), stored.keys.size());
    const std::vector<int64_t> keys = every_key(stored);
    std::vector<int32_t> rows(keys.size());
    codes.encode(keys.data(), keys.size(), rows.data());
    // A key that was not listed has a category whose hash is unknown, and so needs the search.
    const size_t listed = rows.size() - size_t(std::count(rows.begin(), rows.end(), 0));
    if (keys.empty() || listed != stored.keys.size()) {
      combination.codes = std::move(codes);
      rows.resize(stored.keys.size() + 1);
      for (size_t i = 0; i < rows.size(); ++i) rows[i] = int32_t(i);
    } else {
      size_t weight = keys.size();
      for (const size_t operand : stored.operands) {
        const size_t code = code_of_operand_.at(operand);
        weight /= coded_[code].hashes.size() + 1;
        combination.digits.push_back({code, int32_t(weight)});
      }
    }
    combination.width = stored.width, combination.size = rows.size();
    for (size_t j = 0; j < stored.width; ++j) {
      const uint8_t* const entries = &stored.entries[j * (stored.keys.size() + 1)];
      for (const int32_t row : rows) combination.entries.push_back(int8_t(entries[row] - 128));
    }
    combination.entries.resize(combination.entries.size() + kPadding);
    combinations_.push_back(std::move(combination));
  }

  void fill_bins(const Block& block, size_t begin, size_t count, int32_t* codes, uint8_t* bytes,
                 int8_t* bins) const {
    const Columns<float> floats = operands<float>(block).below(begin);
    const Columns<int64_t> hashes = operands<int64_t>(block).below(begin);
    int8_t* next = bins;
    for (const auto& ranking : rankings_) {
      ORTCY_FOR_ISA(isa_, SymmetricLoops::rank)(floats[ranking.operand], count, ranking, next);
      next += kTile;
    }
    for (const auto [operand, hash] : equalities_) {
      ORTCY_FOR_ISA(isa_, SymmetricLoops::compare)(hashes[operand], count, hash, next);
      next += kTile;
    }
    for (size_t k = 0; k < coded_.size(); ++k) {
      coded_[k].encode(hashes[coded_[k].operand], count, codes + k * kTile);
      std::copy_n(codes + k * kTile, count, bytes + k * kTile);
    }
    ORTCY_FOR_ISA(isa_, SymmetricLoops::combine)(combinations_, hashes, codes, bytes, bins, count,
                                                 next);
  }

  std::vector<SymmetricTrees::Ranking> rankings_;
  std::vector<SymmetricTrees::Equality> equalities_;
  std::vector<Coded> coded_;
  std::map<size_t, size_t> code_of_operand_;
  std::vector<Combination> combinations_;
  size_t bin_count_, small_trees_ = 0;
  std::vector<BinTest> tests_;
  std::vector<double> leaves_;
  std::vector<Tree> trees_;
  Isa isa_;
};

}  // namespace

std::unique_ptr<Step> make_symmetric_step(Instruction& instruction, Blueprint& blueprint) {
  return std::make_unique<SymmetricStep>(instruction, blueprint);
}

}  // namespace ortcy::rows
