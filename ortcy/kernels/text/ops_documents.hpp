// The source of rows that is one of scikit-learn's vectorizers, with its weights.
#pragma once

#include "text/ops_sources.hpp"
#include "text/vectorizer.hpp"

namespace ortcy::text {

class DocumentSource {
 public:
  using Value = float;
  using Scratch = Vectorizer::Scratch;

  explicit DocumentSource(const KernelInfo& info) : vectorizer_(info) {}
  size_t width() const { return vectorizer_.width(); }
  static constexpr bool gives_counts = false;

  class Batch {
   public:
    Batch(const DocumentSource& source, const Context& context, size_t first_input)
        : vectorizer_(source.vectorizer_),
          api_(context.api()),
          texts_(context.input(first_input)) {}
    Extent extent() const { return {texts_.size(), vectorizer_.width()}; }
    void read(size_t index, Scratch& scratch, Row<float>& row) const {
      size_t size = 0;
      check(api_, api_.GetStringTensorElementLength(texts_.handle(), index, &size));
      char* const bytes = scratch.analysis.text.reset(size);
      check(api_, api_.GetStringTensorElement(texts_.handle(), size, index, bytes));
      if (!vectorizer_.count(scratch, row))
        fail("text ", index, " is not valid UTF-8; decode it from its own encoding first");
      vectorizer_.weigh(row, row.values.data());
    }

   private:
    const Vectorizer& vectorizer_;
    const OrtApi& api_;
    Tensor texts_;
  };

 private:
  Vectorizer vectorizer_;
};

}  // namespace ortcy::text
