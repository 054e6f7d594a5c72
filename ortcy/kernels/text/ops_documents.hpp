// The source of rows that is one of scikit-learn's vectorizers, with its weights.
#pragma once

#include <cmath>

#include "text/hashing.hpp"
#include "text/ops_sources.hpp"

namespace ortcy::text {

class DocumentSource {
 public:
  using Value = float;
  struct Scratch {
    Analyzer::Scratch analysis;
    NgramPool::Scratch pool;
    NgramHasher::Scratch hasher;
    std::vector<double> weighted;
  };

  explicit DocumentSource(const KernelInfo& info)
      : analyzer_(read_analyzer(info)),
        width_(size_t(info.get<int64_t>("column_count"))),
        is_binary_(info.get<int64_t>("binary", 0)),
        is_sublinear_(info.get<int64_t>("sublinear", 0)),
        in_floats_(info.get<int64_t>("in_floats", 0)),
        norm_(info.get<std::string>("norm", "none")) {
    if (width_ < 1 || width_ > INT32_MAX) fail("column_count must be from 1 to 2^31 - 1");
    if (norm_ != "none" && norm_ != "l1" && norm_ != "l2")
      fail("attribute 'norm' is '", norm_, "', not none, l1 or l2");
    if (const std::optional<Tensor> idf = info.find<Tensor>("idf")) {
      if (idf->size() != width_) fail("attribute 'idf' needs a value for each column");
      idf_.assign(idf->data<double>(), idf->data<double>() + width_);
    }
    if (const int64_t hashed = info.get<int64_t>("hashed", 0)) {
      hasher_ = {size_t(info.get<int64_t>("min_gram_length")),
                 size_t(info.get<int64_t>("max_gram_length")), uint32_t(width_), hashed > 1};
      if (hasher_.max_length > kLongestHashed)
        fail("a hashed n-gram may have up to ", kLongestHashed, " tokens");
    } else if (pool_.emplace(read_pool(info)).width() > width_ || !pool_->has_words()) {
      fail("the pool must hold strings, whose ngram_indexes are below column_count");
    }
  }
  size_t width() const { return width_; }
  static constexpr bool gives_counts = false;

  class Batch {
   public:
    Batch(const DocumentSource& source, const Context& context, size_t first_input)
        : source_(source), api_(context.api()), texts_(context.input(first_input)) {}
    Extent extent() const { return {texts_.size(), source_.width_}; }
    void read(size_t index, Scratch& scratch, Row<float>& row) const {
      size_t size = 0;
      check(api_, api_.GetStringTensorElementLength(texts_.handle(), index, &size));
      char* const bytes = scratch.analysis.text.reset(size);
      check(api_, api_.GetStringTensorElement(texts_.handle(), size, index, bytes));
      if (!source_.analyzer_.split(scratch.analysis))
        fail("text ", index, " is not valid UTF-8; decode it from its own encoding first");
      source_.count(scratch, row);
      source_.in_floats_ ? source_.weigh<float>(scratch, row) : source_.weigh<double>(scratch, row);
    }

   private:
    const DocumentSource& source_;
    const OrtApi& api_;
    Tensor texts_;
  };

 private:
  static constexpr size_t kLongestHashed = 64;

  static Analyzer read_analyzer(const KernelInfo& info) {
    const Strings replacements = string_tensor(info, "replacements");
    const Strings stop_words = string_tensor(info, "stop_words");
    return Analyzer({info.get<std::string>("analyzer"), info.get<int64_t>("lowers", 0) != 0,
                     info.get<int64_t>("drops_others", 0) != 0, integer_tensor(info, "changed"),
                     views_of(replacements), views_of(stop_words), integer_tensor(info, "word"),
                     integer_tensor(info, "head"), integer_tensor(info, "body"),
                     integer_tensor(info, "cased"), integer_tensor(info, "ignored"),
                     info.get<int64_t>("bounded", 0), info.get<int64_t>("min_token_length", 1),
                     info.get<int64_t>("max_token_length", INT32_MAX)});
  }

  void count(Scratch& scratch, Row<float>& row) const {
    const Text& text = scratch.analysis.text;
    const Tokens& tokens = scratch.analysis.tokens;
    if (!pool_) return hasher_.count(analyzer_.kind(), text, tokens, scratch.hasher, row);
    uint32_t* const ids = with_room(scratch.analysis.ids, tokens.count);
    pool_->identify(text, tokens, ids);
    pool_->count(ids, tokens.count, scratch.pool, row);
  }

  // Rounds where scikit-learn does for matrices of Real, so that trees take the same branches.
  template <class Real>
  void weigh(Scratch& scratch, Row<float>& row) const {
    const size_t size = row.size();
    double* const values = with_room(scratch.weighted, size);
    const bool squares = norm_[1] == '2';
    double sum = 0;
    for (size_t i = 0; i < size; ++i) {
      Real value = is_binary_ ? 1 : row.values[i];
      if (is_sublinear_ && value != 1) value = Real(std::log(double(value))) + 1;
      if (!idf_.empty()) value *= Real(idf_[row.columns[i]]);
      values[i] = value;
      sum += squares ? value * value : std::abs(value);
    }
    const double divisor = norm_[0] == 'n' || sum == 0 ? 1 : squares ? std::sqrt(sum) : sum;
    for (size_t i = 0; i < size; ++i) row.values[i] = float(values[i] / divisor);
  }

  Analyzer analyzer_;
  std::optional<NgramPool> pool_;
  NgramHasher hasher_{};  // if there is no pool
  size_t width_;
  bool is_binary_, is_sublinear_, in_floats_;
  std::string norm_;
  std::vector<double> idf_;
};

}  // namespace ortcy::text
