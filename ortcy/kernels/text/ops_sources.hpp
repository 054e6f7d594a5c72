// Where the text operators get their sparse rows. A source is built from a node's attributes. Its
// `Batch` checks one run's inputs, and then gives any row to any thread:
//
//   Batch(const Source&, const Context&, size_t first_input);
//   Extent extent() const;
//   void read(size_t index, Scratch&, Row<Value>&) const;
#pragma once

#include <algorithm>

#include "sparse/ops_rows.hpp"
#include "text/ngrams.hpp"
#include "text/ops_strings.hpp"
#include "text/tokenizer.hpp"

namespace ortcy::text {

struct Extent {
  size_t rows = 1, width = 0;
  bool is_vector = false;  // one row, whose dense form has no axis for rows

  Shape shape() const {
    const auto columns = static_cast<int64_t>(width);
    return is_vector ? Shape{columns} : Shape{static_cast<int64_t>(rows), columns};
  }
};

// The words that lie end to end in `text`.
inline std::vector<std::string_view> cut_words(const Tensor& text, const Tensor& lengths) {
  if (text.type() != element_type<uint8_t> || lengths.type() != element_type<int32_t>)
    fail("attributes 'pool_text' and 'pool_lengths' must be tensors of uint8 and of int32");
  std::string_view rest(reinterpret_cast<const char*>(text.data<uint8_t>()), text.size());
  const int32_t* const sizes = lengths.data<int32_t>();
  std::vector<std::string_view> words(lengths.size());
  size_t done = 0;
  for (; done < words.size() && size_t(sizes[done]) <= rest.size(); ++done) {
    words[done] = rest.substr(0, size_t(sizes[done]));
    rest.remove_prefix(words[done].size());
  }
  if (done < words.size() || !rest.empty())
    fail("attribute 'pool_lengths' does not add up to the size of 'pool_text'");
  return words;
}

// The name of each attribute begins with `prefix`. With one, `ngram_indexes` is a tensor.
inline NgramPool read_pool(const KernelInfo& info, const std::string& prefix = "") {
  using Integers = std::vector<int64_t>;
  const auto number = [&](const char* name) { return info.get<int64_t>((prefix + name).c_str()); };
  const auto list = [&](const char* name) { return info.get<Integers>((prefix + name).c_str()); };
  const Strings strings = string_tensor(info, (prefix + "pool_strings").c_str());
  const std::optional<Tensor> text = info.find<Tensor>((prefix + "pool_text").c_str());
  auto words = text ? cut_words(*text, info.get<Tensor>((prefix + "pool_lengths").c_str()))
                    : views_of(strings);
  return NgramPool({number("min_gram_length"), number("max_gram_length"), number("max_skip_count"),
                    list("ngram_counts"),
                    prefix.empty() ? list("ngram_indexes")
                                   : integer_tensor(info, (prefix + "ngram_indexes").c_str()),
                    words.size() ? Integers() : list("pool_int64s"), std::move(words)});
}

// N-gram counts of tokens: integers, or strings that another node has split.
class TokenSource {
 public:
  using Value = float;
  struct Scratch {
    std::vector<uint32_t> ids;
    NgramPool::Scratch pool;
  };

  explicit TokenSource(const KernelInfo& info) : pool_(read_pool(info)) {}
  size_t width() const { return pool_.width(); }
  static constexpr bool gives_counts = true;

  class Batch {
   public:
    Batch(const TokenSource& source, const Context& context, size_t first_input)
        : pool_(source.pool_) {
      const Tensor input = context.input(first_input);
      if (input.rank() > 2)
        fail("the tokens have shape ", to_string(input.shape()),
             ", but [tokens] or [rows, tokens] is needed");
      extent_ = {input.rank() == 2 ? size_t(input.shape()[0]) : 1, pool_.width(), input.rank() < 2};
      row_size_ = input.rank() == 0 ? 1 : input.shape().back();
      if (pool_.has_words())
        words_ = input.strings();
      else if (input.type() == element_type<int32_t>)
        narrow_ = input.data<int32_t>();
      else
        wide_ = input.data<int64_t>();
    }
    Extent extent() const { return extent_; }
    void read(size_t index, Scratch& scratch, Row<float>& row) const {
      uint32_t* ids = with_room(scratch.ids, row_size_);
      const size_t first = index * row_size_;
      if (narrow_)
        pool_.identify(narrow_ + first, row_size_, ids);
      else if (wide_)
        pool_.identify(wide_ + first, row_size_, ids);
      else
        for (size_t i = 0; i < row_size_; ++i) ids[i] = pool_.identify(words_[first + i]);
      pool_.count(ids, row_size_, scratch.pool, row);
    }

   private:
    const NgramPool& pool_;
    Extent extent_;
    size_t row_size_;
    Strings words_;
    const int32_t* narrow_ = nullptr;
    const int64_t* wide_ = nullptr;
  };

 private:
  NgramPool pool_;
};

// N-gram counts of whole texts, which it normalizes and splits one at a time.
class TextSource {
 public:
  using Value = float;
  struct Scratch {
    Normalizer::Scratch normalizer;
    Tokens tokens;
    TokenSource::Scratch counting;
  };

  explicit TextSource(const KernelInfo& info)
      : normalizer_(info),
        tokenizer_(read_tokenizer(info)),
        pool_(read_pool(info)),
        flattens_(info.get<int64_t>("flatten", 0) != 0) {
    if (!pool_.has_words()) fail("attribute 'pool_text' or 'pool_strings' is required");
    pad_id_ = pool_.identify(info.get<std::string>("pad_value"));
  }
  size_t width() const { return pool_.width(); }
  static constexpr bool gives_counts = true;

  class Batch {
   public:
    Batch(const TextSource& source, const Context& context, size_t first_input)
        : Batch(source, context.api(), context.input(first_input)) {}
    Extent extent() const { return {rows_, source_.width()}; }
    void read(size_t index, Scratch& scratch, Row<float>& row) const {
      auto& [ids, counters] = scratch.counting;
      size_t size = 0;
      for (size_t i = index * texts_per_row_; i < (index + 1) * texts_per_row_; ++i) {
        const Text& text = split(i, scratch);
        const size_t count = scratch.tokens.count, padded = std::max(count, padded_size_);
        uint32_t* out = with_room(ids, size + padded) + size;
        source_.pool_.identify(text, scratch.tokens, out);
        std::fill(out + count, out + padded, source_.pad_id_);
        size += padded;
      }
      source_.pool_.count(ids.data(), size, counters, row);
    }

   private:
    Batch(const TextSource& source, const OrtApi& api, const Tensor& input)
        : source_(source), texts_(source.normalizer_, api, input), rows_(texts_.size()) {
      if (!source.flattens_ && input.rank() != 1) {
        if (input.rank() != 2 || (input.shape()[0] > 1 && texts_.size() != input.size()))
          fail("the texts have shape ", to_string(input.shape()),
               ", but [rows] or [rows, texts] is needed, and one row if stop words are left out");
        rows_ = input.shape()[0];
        texts_per_row_ = rows_ ? texts_.size() / rows_ : 0;
      }
      // Tokenizer pads each text to the longest of the batch. That shows only between the texts of
      // one row, or if the pool has the padding.
      if (texts_per_row_ < 2 && source.pad_id_ == 0) return;
      Scratch scratch;
      for (size_t i = 0; i < texts_.size(); ++i) {
        split(i, scratch);
        padded_size_ = std::max(padded_size_, scratch.tokens.count);
      }
    }
    const Text& split(size_t i, Scratch& scratch) const {
      const Text& text = texts_.read(i, scratch.normalizer);
      source_.tokenizer_.split(text, scratch.tokens);
      return text;
    }

    const TextSource& source_;
    Normalizer::Texts texts_;
    size_t rows_, texts_per_row_ = 1, padded_size_ = 0;
  };

 private:
  static Tokenizer read_tokenizer(const KernelInfo& info) {
    const auto tokens = info.get<std::string>("tokens");
    if (tokens == "characters") return {};
    if (tokens != "runs") fail("attribute 'tokens' is '", tokens, "', not runs or characters");
    return {info.get<std::vector<int64_t>>("token_bytes"), info.get<int64_t>("min_token_length")};
  }

  Normalizer normalizer_;
  Tokenizer tokenizer_;
  NgramPool pool_;
  bool flattens_;
  uint32_t pad_id_;
};

// Matrices side by side. Each is one dense tensor of float or double, or the four tensors of sparse
// rows.
template <class T>
class JoinSource {
 public:
  using Value = T;
  struct Scratch {};

  explicit JoinSource(const KernelInfo& info) : width_(info.find<int64_t>("width")) {
    if (width_ && (*width_ < 0 || *width_ > static_cast<int64_t>(kMaxColumns)))
      fail("attribute 'width' is ", *width_, ", which is outside 0 to 2^32 - 1");
  }
  size_t width() const { return width_.value_or(kMaxColumns); }
  static constexpr bool gives_counts = false;

  class Batch {
   public:
    Batch(const JoinSource& source, const Context& context, size_t first_input) {
      for (size_t i = first_input, end = context.input_count(); i < end;) {
        const Tensor first = context.input(i);
        const bool is_sparse = first.type() == element_type<int64_t>;
        Part part = is_sparse ? sparse_part(context, i) : dense_part(first);
        i += is_sparse ? 4 : 1;
        if (!parts_.empty() && part.rows != extent_.rows)
          fail("cannot join a matrix of ", extent_.rows, " rows with one of ", part.rows);
        if (part.width > kMaxColumns - extent_.width) fail("the rows have 2^32 columns or more");
        part.first_column = extent_.width;
        extent_ = {part.rows, extent_.width + part.width};
        parts_.push_back(part);
      }
      if (source.width_ && extent_.width != source.width())
        fail("the rows have ", extent_.width, " columns, but the model expects ", source.width());
    }
    Extent extent() const { return extent_; }
    void read(size_t index, Scratch&, Row<T>& row) const {
      row.resize(0);
      for (const Part& part : parts_) {
        if (part.sparse)
          append_sparse(part, index, row);
        else if (part.doubles)
          append_dense(part, part.doubles + index * part.width, row);
        else
          append_dense(part, part.floats + index * part.width, row);
      }
    }

   private:
    struct Part {
      size_t rows, width, first_column = 0;
      const float* floats = nullptr;
      const double* doubles = nullptr;
      std::optional<sparse::CompressedMatrix<float>> sparse = {};
    };

    static Part dense_part(const Tensor& tensor) {
      if (tensor.rank() != 2) fail("cannot join a tensor of shape ", to_string(tensor.shape()));
      Part part{size_t(tensor.shape()[0]), size_t(tensor.shape()[1])};
      if (tensor.type() == element_type<double>)
        part.doubles = tensor.data<double>();
      else
        part.floats = tensor.data<float>();
      return part;
    }
    static Part sparse_part(const Context& context, size_t first_input) {
      const sparse::CompressedMatrix<float> rows = sparse::read_rows<float>(context, first_input);
      return {rows.rows, rows.width, 0, nullptr, nullptr, rows};
    }
    static void append_sparse(const Part& part, size_t index, Row<T>& row) {
      const sparse::CompressedMatrix<float>& rows = *part.sparse;
      size_t at = row.size();
      row.resize(at + rows.offsets[index + 1] - rows.offsets[index]);
      for (int64_t i = rows.offsets[index]; i < rows.offsets[index + 1]; ++i, ++at) {
        row.columns[at] = static_cast<uint32_t>(part.first_column + rows.columns[i]);
        row.values[at] = rows.values[i];
      }
    }
    template <class Real>
    static void append_dense(const Part& part, const Real* values, Row<T>& row) {
      size_t at = row.size();
      row.resize(at + part.width);
      for (size_t i = 0; i < part.width; ++i) {
        row.columns[at] = static_cast<uint32_t>(part.first_column + i);
        row.values[at] = static_cast<T>(values[i]);
        at += values[i] != 0;
      }
      row.resize(at);
    }

    std::vector<Part> parts_;
    Extent extent_;
  };

 private:
  std::optional<int64_t> width_;
};

}  // namespace ortcy::text
