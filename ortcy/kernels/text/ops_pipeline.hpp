// Takes rows from a source through the weighting steps, one at a time, into an operator's output.
#pragma once

#include "text/gathered.hpp"
#include "text/ops_sources.hpp"
#include "text/shelf.hpp"
#include "text/weighting.hpp"

namespace ortcy::text {

template <class Source>
class Pipeline {
 public:
  using Value = typename Source::Value;
  struct Scratch {
    typename Source::Scratch source;
    Row<Value> row;
  };

  explicit Pipeline(const KernelInfo& info) : source_(info) {}

  size_t width() const { return steps_.empty() ? source_.width() : steps_.back().output_width(); }
  void add_step(const std::string& name, std::vector<float> factors,
                const std::vector<int64_t>& columns = {}) {
    if (!std::is_same_v<Value, float>) fail("steps work on floats only");
    const Step& step = steps_.emplace_back(name, std::move(factors), columns, width());
    if (step.needs_counts() && (steps_.size() > 1 || !Source::gives_counts))
      fail("step '", name, "' must come straight after the counting");
    narrows_ |= name == "select";
  }

  class Run {
   public:
    Run(const Pipeline& pipeline, const Context& context, size_t first_input)
        : pipeline_(pipeline),
          context_(context),
          batch_(pipeline.source_, context, first_input),
          extent_(batch_.extent()) {
      if (pipeline.narrows_) extent_.width = pipeline.width();
    }
    const Extent& extent() const { return extent_; }

    // Calls `sink(index, row)` for each row, on the session's threads.
    template <class Sink>
    void for_each_row(Sink sink) const {
      for_blocks(context_, task_count(extent_.rows), [&](size_t task) {
        pipeline_.shelf_.lend([&](Scratch& scratch) {
          const size_t end = std::min(extent_.rows, (task + 1) * kRowsPerTask);
          for (size_t index = task * kRowsPerTask; index < end; ++index)
            sink(index, read(index, scratch));
        });
      });
    }
    Gathered<Value> gather() const {
      Gathered<Value> gathered(extent_.rows);
      for_each_row([&](size_t index, const Row<Value>& row) { gathered.add(index, row); });
      return gathered;
    }
    void output_dense() const {
      if (extent_.width > kMaxDenseColumns)
        fail("dense rows of ", extent_.width, " columns are over the limit of ", kMaxDenseColumns,
             "; number the columns without gaps, or keep the rows sparse");
      Value* const matrix = context_.output<Value>(0, extent_.shape());
      if (extent_.rows * extent_.width > kCachedValues) {
        // Writing would evict the pool's tables between one row and the next, so count first.
        return gather().write_dense(context_, matrix, extent_.width);
      }
      for_each_row([&](size_t index, const Row<Value>& row) {
        Value* const out = matrix + index * extent_.width;
        std::fill_n(out, extent_.width, Value{});
        for (size_t i = 0; i < row.size(); ++i) out[row.columns[i]] = row.values[i];
      });
    }

   private:
    static constexpr size_t kCachedValues = 1 << 20;

    const Row<Value>& read(size_t index, Scratch& scratch) const {
      batch_.read(index, scratch.source, scratch.row);
      if constexpr (std::is_same_v<Value, float>)
        for (const Step& step : pipeline_.steps_) step.apply(scratch.row);
      return scratch.row;
    }

    const Pipeline& pipeline_;
    const Context& context_;
    typename Source::Batch batch_;
    Extent extent_;
  };

 private:
  Source source_;
  std::vector<Step> steps_;
  bool narrows_ = false;
  mutable Shelf<Scratch> shelf_;
};

}  // namespace ortcy::text
