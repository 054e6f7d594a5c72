// Copies of the texts that a kernel takes whole, so that it can read them without the GIL.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ortcy::direct {

class TextStore {
 public:
  // Returns the text's index.
  int32_t add(std::string_view text) {
    bytes_.append(text);
    ends_.push_back(bytes_.size());
    return int32_t(ends_.size() - 1);
  }
  // Valid until the store changes.
  std::string_view operator[](size_t index) const {
    const size_t begin = index ? ends_[index - 1] : 0;
    return {bytes_.data() + begin, ends_[index] - begin};
  }
  size_t size() const { return ends_.size(); }
  // Drops all texts but the first `count`.
  void truncate(size_t count) {
    if (count >= ends_.size()) return;
    ends_.resize(count);
    bytes_.resize(count ? ends_.back() : 0);
    if (count == 0 && bytes_.capacity() > kKeptBytes) std::string().swap(bytes_);
  }

 private:
  static constexpr size_t kKeptBytes = size_t(4) << 20;  // from one call to the next

  std::string bytes_;
  std::vector<size_t> ends_;
};

}  // namespace ortcy::direct
