#include "text/vectorizer.hpp"

#include <cmath>

#include "common/scratch.hpp"
#include "text/ops_sources.hpp"

namespace ortcy::text {
namespace {

constexpr size_t kLongestHashed = 64;

template <class T, class... Fallback>
T read(const KernelInfo& info, const std::string& name, Fallback... fallback) {
  return info.get<T>(name.c_str(), fallback...);
}

Analyzer read_analyzer(const KernelInfo& info, const std::string& prefix) {
  const auto points = [&](const char* name) {
    return integer_tensor(info, (prefix + name).c_str());
  };
  const auto number = [&](const char* name, int64_t fallback) {
    return read<int64_t>(info, prefix + name, fallback);
  };
  const Strings replacements = string_tensor(info, (prefix + "replacements").c_str());
  const Strings stop_words = string_tensor(info, (prefix + "stop_words").c_str());
  return Analyzer({read<std::string>(info, prefix + "analyzer"), number("lowers", 0) != 0,
                   number("drops_others", 0) != 0, points("changed"), views_of(replacements),
                   views_of(stop_words), points("word"), points("head"), points("body"),
                   points("cased"), points("ignored"), number("bounded", 0),
                   number("min_token_length", 1), number("max_token_length", INT32_MAX)});
}

}  // namespace

Vectorizer::Vectorizer(const KernelInfo& info, const std::string& prefix)
    : analyzer_(read_analyzer(info, prefix)),
      width_(size_t(read<int64_t>(info, prefix + "column_count"))),
      is_binary_(read<int64_t>(info, prefix + "binary", 0)),
      is_sublinear_(read<int64_t>(info, prefix + "sublinear", 0)),
      in_floats_(read<int64_t>(info, prefix + "in_floats", 0)) {
  if (width_ < 1 || width_ > INT32_MAX) fail("column_count must be from 1 to 2^31 - 1");
  const auto norm = read<std::string>(info, prefix + "norm", "none");
  if (norm != "none" && norm != "l1" && norm != "l2")
    fail("attribute 'norm' is '", norm, "', not none, l1 or l2");
  norm_ = norm == "l1" ? Norm::L1 : norm == "l2" ? Norm::L2 : Norm::None;
  if (const std::optional<Tensor> idf = info.find<Tensor>((prefix + "idf").c_str())) {
    if (idf->size() != width_) fail("attribute 'idf' needs a value for each column");
    idf_.assign(idf->data<double>(), idf->data<double>() + width_);
  }
  if (const int64_t hashed = read<int64_t>(info, prefix + "hashed", 0)) {
    hasher_ = {size_t(read<int64_t>(info, prefix + "min_gram_length")),
               size_t(read<int64_t>(info, prefix + "max_gram_length")), uint32_t(width_),
               hashed > 1};
    if (hasher_.max_length > kLongestHashed)
      fail("a hashed n-gram may have up to ", kLongestHashed, " tokens");
  } else if (pool_.emplace(read_pool(info, prefix)).width() > width_ || !pool_->has_words()) {
    fail("the pool must hold strings, whose ngram_indexes are below column_count");
  }
}

bool Vectorizer::count(Scratch& scratch, Row<float>& row) const {
  if (!analyzer_.split(scratch.analysis)) return false;
  const Text& text = scratch.analysis.text;
  const Tokens& tokens = scratch.analysis.tokens;
  if (!pool_) {
    hasher_.count(analyzer_.kind(), text, tokens, scratch.hasher, row);
    return true;
  }
  uint32_t* const ids = with_room(scratch.analysis.ids, tokens.count);
  pool_->identify(text, tokens, ids);
  pool_->count(ids, tokens.count, scratch.pool, row);
  return true;
}

// Rounds where scikit-learn does for matrices of Real, so that trees take the same branches.
template <class Real, class T>
void Vectorizer::weigh_as(const Row<float>& counts, T* weights) const {
  const size_t size = counts.size();
  double* const values = thread_scratch<Vectorizer, double>(size);
  const bool squares = norm_ == Norm::L2;
  double sum = 0;
  for (size_t i = 0; i < size; ++i) {
    Real value = is_binary_ ? 1 : counts.values[i];
    if (is_sublinear_ && value != 1) value = Real(std::log(double(value))) + 1;
    if (!idf_.empty()) value *= Real(idf_[counts.columns[i]]);
    values[i] = value;
    sum += squares ? value * value : std::abs(value);
  }
  const double divisor = norm_ == Norm::None || sum == 0 ? 1 : squares ? std::sqrt(sum) : sum;
  for (size_t i = 0; i < size; ++i) weights[i] = T(values[i] / divisor);
}

template <class T>
void Vectorizer::weigh(const Row<float>& counts, T* weights) const {
  in_floats_ ? weigh_as<float>(counts, weights) : weigh_as<double>(counts, weights);
}

template void Vectorizer::weigh(const Row<float>&, float*) const;
template void Vectorizer::weigh(const Row<float>&, double*) const;

}  // namespace ortcy::text
