// The steps that encode, hash and count text.
#include <charconv>

#include "direct/refusal.hpp"
#include "rows/categories.hpp"
#include "rows/sparse_rows.hpp"
#include "text/city_hash.hpp"
#include "text/shelf.hpp"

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

template <class T>
class Count final : public Step {
 public:
  Count(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        input_(instruction.variant),
        column_(instruction.places[0]),
        replacements_(std::move(instruction.texts)),
        result_(blueprint.program.sparse.at(instruction.first)),
        vectorizer_(std::move(blueprint.program.vectorizers[blueprint.next_vectorizer++])) {}

  void run(const Block& block) const override {
    const std::string_view* const texts = texts_of(block.sources[input_], column_) + block.first;
    SparseWriter<T> out(block, result_);
    bool is_valid = true;
    shelf_.lend([&](Scratch& scratch) {
      for (size_t i = 0; i < block.count && is_valid; ++i) {
        const size_t code = operand_count_ ? size_t(operands<int32_t>(block)[0][i]) : 0;
        is_valid =
            append(code ? std::string_view(replacements_[code - 1]) : texts[i], scratch, out);
      }
    });
    if (is_valid) return;
    if (!block.assigns_blame) throw BlockRefused();
    throw RowRefused({0, -1, &not_utf8_, true});
  }

 private:
  struct Scratch {
    text::Vectorizer::Scratch counting;
    text::Row<float> counts;
  };

  bool append(std::string_view text, Scratch& scratch, SparseWriter<T>& out) const {
    auto& [counting, counts] = scratch;
    std::copy(text.begin(), text.end(), counting.analysis.text.reset(text.size()));
    if (!vectorizer_.count(counting, counts)) return false;
    const auto [columns, values] = out.room(counts.size());
    std::copy(counts.columns.begin(), counts.columns.end(), columns);
    vectorizer_.weigh(counts, values);
    out.keep(counts.size());
    out.end_row();
    return true;
  }

  size_t input_, column_;
  std::vector<std::string> replacements_;  // such as an imputer's, for the codes from 1
  SparseValue result_;
  text::Vectorizer vectorizer_;
  std::string not_utf8_ = "a text is not valid UTF-8; decode it from its own encoding first";
  mutable text::Shelf<Scratch> shelf_;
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
  if (instruction.opcode == Opcode::Count)
    return make_typed<Count, float, double>(instruction, blueprint);
  return std::make_unique<HashDigits>(instruction, blueprint);
}

}  // namespace ortcy::rows
