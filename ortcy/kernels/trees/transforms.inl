// The transforms' loops. Each may run a whole vector past `count`.

#include "common/vector_math.inl"

inline void exponentials(float* values, size_t count) {
  for (size_t i = 0; i < count; i += kLanes<float>)
    store(values + i, exp_of_nonpositive<float>(load(values + i)));
}

inline void logistics(float* values, size_t count) {
  for (size_t i = 0; i < count; i += kLanes<float>)
    store(values + i, logistic<float>(load(values + i)));
}
