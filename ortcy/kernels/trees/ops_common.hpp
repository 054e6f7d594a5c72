// What the tree operators of both domains share: their inputs, outputs and threads.
#pragma once

#include "bundle.hpp"
#include "trees/scorer.hpp"

namespace ortcy::trees {

struct TreeModel {
  Ensemble ensemble;
  Strings string_labels{};  // if there are any, the ensemble's labels index them
};

class TreeKernel {
 public:
  void compute(const Context& context) const;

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

  template <class Element>
  void offer_direct_calls(DenseRows<Element>) const;
  Answers answers_at(void* labels, void* scores) const;

  AnyRows kind_;
  ElementType score_type_;
  Decision decision_;
  Strings string_labels_;
  std::unique_ptr<const Scorer> scorer_;
};

// The kernel of one overload. It is built in place, for a session may keep a pointer to it.
template <TreeModel (*Read)(const KernelInfo&), class Input, class Score = float>
struct TreeOperator : TreeKernel {
  explicit TreeOperator(const KernelInfo& info)
      : TreeKernel(Read(info), Input{}, element_type<Score>) {}
};

}  // namespace ortcy::trees
