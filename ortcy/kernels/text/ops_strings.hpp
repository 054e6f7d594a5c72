// What StringNormalizer does to a tensor of texts, for the operators that take its place.
#pragma once

#include "bundle.hpp"
#include "common/watch.hpp"
#include "text/letter_case.hpp"

namespace ortcy::text {

// Empty if the attribute is absent.
inline std::vector<int64_t> integer_tensor(const KernelInfo& info, const char* name) {
  const std::optional<Tensor> tensor = info.find<Tensor>(name);
  if (!tensor) return {};
  if (tensor->type() != element_type<int64_t>)
    fail("attribute '", name, "' must be a tensor of int64, not of ", type_name(tensor->type()));
  const int64_t* values = tensor->data<int64_t>();
  return {values, values + tensor->size()};
}

// Empty if the attribute is absent.
inline Strings string_tensor(const KernelInfo& info, const char* name) {
  const std::optional<Tensor> tensor = info.find<Tensor>(name);
  if (tensor && tensor->type() != element_type<std::string>)
    fail("attribute '", name, "' must be a tensor of strings, not of ", type_name(tensor->type()));
  return tensor ? tensor->strings() : Strings();
}

inline std::vector<std::string_view> views_of(const Strings& strings) {
  std::vector<std::string_view> views(strings.size());
  for (size_t i = 0; i < views.size(); ++i) views[i] = strings[i];
  return views;
}

class Normalizer {
 public:
  struct Scratch {
    Text text, spare;
  };

  explicit Normalizer(const KernelInfo& info)
      : case_(info.get<std::string>("case", "NONE"), integer_tensor(info, "case_pairs")),
        stop_case_(info.get<std::string>("stop_case", "NONE"),
                   integer_tensor(info, "stop_case_pairs")),
        keeps_stopped_(info.get<int64_t>("keep_stopped", 0) != 0) {
    const Strings stored = string_tensor(info, "stop_words");
    const std::vector<std::string_view> words = views_of(stored);
    std::vector<Key> keys;
    for (const std::string_view word : words) {
      keys.push_back(word_key(word));
      // A change of case may shrink a character from four bytes to one.
      stop_size_limit_ = std::max(stop_size_limit_, 4 * word.size() + 1);
    }
    stop_words_ = KeyTable(std::move(keys));
    stop_spellings_ = Spellings(stop_words_, words);
  }

  // The texts of one run. A stop word is a whole text, which is left out or becomes empty.
  class Texts {
   public:
    Texts(const Normalizer& normalizer, const OrtApi& api, const Tensor& tensor)
        : normalizer_(normalizer), api_(api), tensor_(tensor.handle()), size_(tensor.size()) {
      if (normalizer.stop_size_limit_ == 0 || size_ == 0) return;
      Scratch scratch;
      for (size_t i = 0; i < size_; ++i) {
        check_in_at(i);
        if (!is_stop_word(i, scratch))
          elements_.push_back(i);
        else if (normalizer.keeps_stopped_)
          elements_.push_back(kBlank);
      }
      if (elements_.empty()) elements_.push_back(kBlank);
      size_ = elements_.size();
    }

    size_t size() const { return size_; }
    const Text& read(size_t i, Scratch& scratch) const {
      const size_t element = elements_.empty() ? i : elements_[i];
      if (element == kBlank)
        scratch.text.reset(0);
      else
        fetch(element, normalizer_.case_, scratch);
      return scratch.text;
    }

   private:
    static constexpr size_t kBlank = SIZE_MAX;

    size_t length(size_t element) const {
      size_t size = 0;
      check(api_, api_.GetStringTensorElementLength(tensor_, element, &size));
      return size;
    }
    void fetch(size_t element, const CaseMap& map, Scratch& scratch) const {
      const size_t size = length(element);
      check(api_, api_.GetStringTensorElement(tensor_, size, element, scratch.text.reset(size)));
      if (!map.apply(scratch.text, scratch.spare))
        fail("text ", element, " is not valid UTF-8; decode it from its own encoding first");
    }
    bool is_stop_word(size_t element, Scratch& scratch) const {
      if (length(element) >= normalizer_.stop_size_limit_) return false;
      fetch(element, normalizer_.stop_case_, scratch);
      return normalizer_.stop_spellings_.identify(normalizer_.stop_words_, scratch.text.view());
    }

    const Normalizer& normalizer_;
    const OrtApi& api_;
    const OrtValue* tensor_;
    size_t size_;
    std::vector<size_t> elements_;  // empty if each text is its own element
  };

 private:
  CaseMap case_, stop_case_;
  KeyTable stop_words_;
  Spellings stop_spellings_;
  size_t stop_size_limit_ = 0;
  bool keeps_stopped_;
};

}  // namespace ortcy::text
