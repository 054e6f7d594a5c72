// The steps that encode and hash text.
#include <charconv>

#include "direct.hpp"
#include "rows/categories.hpp"
#include "rows/step.hpp"
#include "text/city_hash.hpp"

namespace ortcy::rows {
namespace {

// Loads an input that comes as the texts themselves.
class LoadTexts final : public Step {
 public:
  LoadTexts(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        input_(instruction.variant),
        columns_(std::move(instruction.places)),
        codes_(text_codes_of(instruction)) {}

  void run(const Block& block) const override {
    for (size_t j = 0; j < width_; ++j) {
      const std::string_view* texts = texts_of(block.sources[input_], columns_[j]) + block.first;
      if (codes_.empty())
        std::transform(texts, texts + block.count, results<int64_t>(block)[j], text::city_hash);
      else
        std::transform(texts, texts + block.count, results<int32_t>(block)[j],
                       std::cref(codes_[j]));
    }
  }

 private:
  size_t input_;
  std::vector<uint32_t> columns_;
  std::vector<TextCodes> codes_;  // none if it loads hashes
};

class HashDigits final : public Step {
 public:
  HashDigits(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts) {}

  void run(const Block& block) const override {
    const Columns<int64_t> in = operands<int64_t>(block), out = results<int64_t>(block);
    char digits[24];
    for (size_t j = 0; j < width_; ++j) {
      for (size_t i = 0; i < block.count; ++i) {
        const char* const end = std::to_chars(digits, std::end(digits), in[j][i]).ptr;
        out[j][i] = text::city_hash({digits, size_t(end - digits)});
      }
    }
  }
};

}  // namespace

std::vector<TextCodes> text_codes_of(const Instruction& load) {
  std::vector<TextCodes> codes;
  const std::string* keys = load.texts.data();
  for (const size_t count : load.key_counts) {
    codes.emplace_back(keys, count);
    keys += count;
  }
  return codes;
}

std::unique_ptr<Step> make_text_step(Instruction& instruction, Blueprint& blueprint) {
  if (instruction.opcode == Opcode::Load)
    return std::make_unique<LoadTexts>(instruction, blueprint);
  return std::make_unique<HashDigits>(instruction, blueprint);
}

}  // namespace ortcy::rows
