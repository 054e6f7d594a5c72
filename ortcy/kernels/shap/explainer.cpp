#include "shap/explainer.hpp"

#include "common/scratch.hpp"
#include "shap/limits.hpp"

namespace ortcy::shap {
namespace {

struct CodeScratch;
struct WeightScratch;
struct TotalScratch;

}  // namespace

Explainer::Explainer(std::unique_ptr<const Game> game, std::vector<Margin> margins,
                     std::vector<std::vector<Portion>> portions, size_t columns)
    : game_(std::move(game)),
      margins_(std::move(margins)),
      portions_(std::move(portions)),
      width_(columns + 1) {
  if (margins_.size() > kMostRowValues / margin_size())
    refuse("the result would have over ", kMostRowValues, " values for each row");
}

template <class T>
void Explainer::explain(const T* rows, size_t stride, size_t count, double* results) const {
  const Game& game = *game_;
  const size_t lanes = game.lanes_for(count), total_count = game.accounts.size() * lanes;
  uint32_t* codes = thread_scratch<CodeScratch, uint32_t>(game.codes.source_count() * lanes);
  float* weights = thread_scratch<WeightScratch, float>(game.weight_count * lanes);
  double* totals = thread_scratch<TotalScratch, double>(total_count);
  for (size_t first = 0; first < count; first += lanes) {
    const size_t size = std::min(lanes, count - first);
    game.codes.encode(rows + first * stride, stride, size, lanes, codes);
    for (size_t i = 0; i < margins_.size(); ++i) {
      const T* row_weights = rows + first * stride + game.feature_count + i * game.weight_count;
      for (size_t k = 0; k < game.weight_count; ++k)
        for (size_t row = 0; row < lanes; ++row)
          weights[k * lanes + row] = row < size ? float(row_weights[row * stride + k]) : 0;
      if (i == 0 || game.weight_count || margins_[i].target != margins_[i - 1].target) {
        std::fill_n(totals, total_count, 0);
        game.add_up(margins_[i].target, {lanes, codes, weights}, totals);
      }
      write(margins_[i], totals, lanes, size,
            results + (first * margins_.size() + i) * margin_size());
    }
  }
}

template void Explainer::explain(const float*, size_t, size_t, double*) const;
template void Explainer::explain(const double*, size_t, size_t, double*) const;

void Explainer::write(const Margin& margin, const double* totals, size_t lanes, size_t count,
                      double* values) const {
  const bool has_pairs = game_->accounts.has_pairs();
  const size_t diagonal = has_pairs ? width_ + 1 : 1;
  const size_t size = margin_size(), stride = margins_.size() * size;
  const double bias = margin.factor * game_->means[margin.target] + margin.addend;
  for (size_t row = 0; row < count; ++row) {
    std::fill_n(values + row * stride, size - 1, 0);
    values[row * stride + size - 1] = bias;
  }
  for (const std::vector<Portion>& portions : portions_) {
    for (const Portion& portion : portions) {
      const double weight = margin.factor * portion.part;
      double* column = values + portion.column * diagonal;
      for (size_t row = 0; row < count; ++row) column[row * stride] += weight * totals[row];
    }
    totals += lanes;
  }
  for (size_t row = 0; has_pairs && row < count; ++row)
    write_pairs(margin, totals + row, lanes, values + row * stride);
}

void Explainer::write_pairs(const Margin& margin, const double* totals, size_t lanes,
                            double* values) const {
  const size_t diagonal = width_ + 1;
  // Each of two columns moves half of their interaction out of its diagonal.
  for (const auto& [first, second] : game_->accounts.pairs()) {
    for (const Portion& a : portions_[first]) {
      for (const Portion& b : portions_[second]) {
        if (a.column == b.column) continue;
        const double half = margin.factor * a.part * b.part * *totals / 2;
        values[a.column * width_ + b.column] += half;
        values[b.column * width_ + a.column] += half;
        values[a.column * diagonal] -= half;
        values[b.column * diagonal] -= half;
      }
    }
    totals += lanes;
  }
}

}  // namespace ortcy::shap
