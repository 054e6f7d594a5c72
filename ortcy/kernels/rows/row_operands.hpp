// Some operands of one row, as the run of values that a loop along the columns needs.
#pragma once

#include "rows/loops.hpp"

namespace ortcy::rows {

template <class T>
class RowOperands {
 public:
  RowOperands() = default;
  // `places` are those of the layout of one row, and must outlast this object.
  RowOperands(const uint32_t* places, size_t count, Isa isa)
      : places_(places), count_(count), gather_(Loops<T>::gather(isa)) {
    for (size_t j = 0; j < count;) {
      const bool repeats = j + 1 < count && places[j + 1] == places[j];
      Run run{places[j], 1, repeats};
      while (++j < count && places[j] == run.place + (repeats ? 0 : run.count * sizeof(T)))
        ++run.count;
      runs_.push_back(run);
    }
    is_contiguous_ = runs_.size() == 1 && !runs_[0].repeats;
    if (runs_.size() > count / 2) runs_ = {};  // which are quicker to copy one by one
  }

  bool is_contiguous() const { return is_contiguous_; }

  // The values of the row at `memory`. If they lie apart, they are copied to `spare`, which may be
  // written kPadding bytes past their end.
  const T* read(char* memory, T* spare) const {
    if (is_contiguous_) return reinterpret_cast<const T*>(memory + places_[0]);
    if (runs_.empty())
      to_rows(Columns<T>{memory, 1, places_}, count_, 1, spare, 0);
    else
      gather_(memory, runs_.data(), runs_.size(), spare);
    return spare;
  }

 private:
  const uint32_t* places_ = nullptr;
  size_t count_ = 0;
  typename Loops<T>::Gather gather_ = nullptr;
  std::vector<Run> runs_;
  bool is_contiguous_ = false;
};

}  // namespace ortcy::rows
