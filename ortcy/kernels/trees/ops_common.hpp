// What the tree operators of both domains share: their inputs, outputs and threads.
#pragma once

#include "bundle.hpp"
#include "direct.hpp"
#include "trees/scorer.hpp"

namespace ortcy::trees {

struct TreeModel {
  Ensemble ensemble;
  Strings string_labels{};  // if there are any, the ensemble's labels index them
};

class TreeKernel : public RowKernel {
 public:
  void compute(const Context& context) const;
  void run_block(const Matrix* sources, size_t first, size_t count,
                 void* const* targets) const override;

 protected:
  // `kind` is an empty input of the kind that the operator takes.
  TreeKernel(TreeModel model, AnyRows kind, ElementType score_type);

 private:
  struct Batch {
    AnyRows rows;
    size_t count, columns;
  };
  template <class Element>
  static Batch read_batch(const Context& context, DenseRows<Element>);
  template <class Element>
  static Batch read_batch(const Context& context, CompressedRows<Element>);
  static Batch read_batch(const Context& context, sparse::Entries);

  Answers answers_at(void* const* targets) const;

  AnyRows kind_;
  ElementType score_type_;
  bool has_labels_;
  std::shared_ptr<const Scorer> scorer_;
};

// The kernel of one overload. It is built in place, for a session may keep a pointer to it.
template <TreeModel (*Read)(const KernelInfo&), class Kind, class Score = float>
struct TreeOperator : TreeKernel {
  explicit TreeOperator(const KernelInfo& info)
      : TreeKernel(Read(info), Kind{}, element_type<Score>) {}
};

}  // namespace ortcy::trees
