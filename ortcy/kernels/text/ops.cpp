// The text operators. FORMAT.md describes those of ai.ortcy.
#include "sparse/encoding.hpp"
#include "text/city_hash.hpp"
#include "text/ops_documents.hpp"
#include "text/ops_pipeline.hpp"

namespace ortcy::text {
namespace {

template <class Source>
constexpr int64_t kNewestFormat =
    std::is_same_v<Source, TextSource> || std::is_same_v<Source, TokenSource> ? 2 : 1;

// The first base class of every kernel of ai.ortcy, so that a newer format is refused before any
// attribute that it may have changed is read.
struct Stored {
  explicit Stored(const KernelInfo& info, int64_t newest = 1) { read_format(info, newest); }
};

template <class Source>
class StoredPipeline : Stored, public Pipeline<Source> {
 public:
  explicit StoredPipeline(const KernelInfo& info)
      : Stored(info, kNewestFormat<Source>), Pipeline<Source>(info) {
    std::istringstream names(info.get<std::string>("steps", ""));
    std::string name;
    for (size_t i = 0; std::getline(names, name, ','); ++i) {
      const std::string key = "step_" + std::to_string(i);
      const std::optional<Tensor> operand = info.find<Tensor>(key.c_str());
      if (name == "select" || !operand) {
        this->add_step(name, {}, integer_tensor(info, key.c_str()));
      } else {
        const float* factors = operand->data<float>();
        this->add_step(name, {factors, factors + operand->size()});
      }
    }
  }
};

template <class Source>
struct ToDense : StoredPipeline<Source> {
  using StoredPipeline<Source>::StoredPipeline;

  void compute(const Context& context) const {
    typename ToDense::Run(*this, context, 0).output_dense();
  }
};

template <class Source>
struct ToSparse : StoredPipeline<Source> {
  using StoredPipeline<Source>::StoredPipeline;

  void compute(const Context& context) const {
    const typename ToSparse::Run run(*this, context, 0);
    const auto gathered = run.gather();
    const auto rows = static_cast<int64_t>(run.extent().rows);
    int64_t* offsets = context.output<int64_t>(0, {rows + 1});
    offsets[0] = 0;
    for (int64_t i = 0; i < rows; ++i) offsets[i + 1] = offsets[i] + gathered.row_size(i);
    gathered.write_sparse(context.output<int64_t>(1, {offsets[rows]}), 0,
                          context.output<typename Source::Value>(2, {offsets[rows]}));
    int64_t* shape = context.output<int64_t>(3, {2});
    shape[0] = rows;
    shape[1] = static_cast<int64_t>(run.extent().width);
  }
};

// The first input is the matrix, because a variadic input must be the last.
template <class Source>
class Product : StoredPipeline<Source> {
 public:
  explicit Product(const KernelInfo& info)
      : StoredPipeline<Source>(info), bias_(info.get<std::vector<float>>("bias", {})) {}

  void compute(const Context& context) const {
    using T = typename Source::Value;
    const Tensor weights = context.input(0);
    const typename Product::Run run(*this, context, 1);
    Shape shape = run.extent().shape();
    if (weights.rank() < 1 || weights.rank() > 2 || weights.shape()[0] != shape.back())
      fail("cannot multiply rows of shape ", to_string(shape), " by weights of shape ",
           to_string(weights.shape()));
    shape.pop_back();
    if (weights.rank() == 2) shape.push_back(weights.shape()[1]);
    const size_t outputs = weights.rank() == 2 ? weights.shape()[1] : 1;
    if (!bias_.empty() && bias_.size() != outputs)
      fail("attribute 'bias' has ", bias_.size(), " values for ", outputs, " outputs");

    const T* matrix = weights.data<T>();
    const float* bias = bias_.empty() ? nullptr : bias_.data();
    T* out = context.output<T>(0, shape);
    run.for_each_row([&](size_t index, const Row<T>& row) {
      multiply(row, matrix, outputs, bias, out + index * outputs);
    });
  }

 private:
  std::vector<float> bias_;
};

class NormalizeStrings : Stored {
 public:
  explicit NormalizeStrings(const KernelInfo& info) : Stored(info), normalizer_(info) {}

  void compute(const Context& context) const {
    const Tensor input = context.input(0);
    Shape shape = input.shape();
    if (shape.size() != 1 && (shape.size() != 2 || shape[0] != 1))
      fail("the texts have shape ", to_string(shape), ", but [texts] or [1, texts] is needed");
    const Normalizer::Texts texts(normalizer_, context.api(), input);
    shape.back() = static_cast<int64_t>(texts.size());
    Normalizer::Scratch scratch;
    context.output_strings(0, shape, [&](size_t i) {
      check_in_at(i);
      return texts.read(i, scratch).view();
    });
  }

 private:
  Normalizer normalizer_;
};

struct CityHash : Stored {
  using Stored::Stored;

  void compute(const Context& context) const {
    const Tensor input = context.input(0);
    const Strings texts = input.strings();
    int64_t* const hashes = context.output<int64_t>(0, input.shape());
    for (size_t i = 0; i < texts.size(); ++i) hashes[i] = city_hash(texts[i]);
  }
};

// onnx-extended's operator: integers only, and weights that go by column.
class TfIdfVectorizer : Pipeline<TokenSource> {
 public:
  explicit TfIdfVectorizer(const KernelInfo& info)
      : Pipeline(info), sparse_(info.get<int64_t>("sparse", 0)) {
    if (sparse_ != 0 && sparse_ != 1) fail("attribute 'sparse' is ", sparse_, ", not 0 or 1");
    const auto mode = info.get<std::string>("mode");
    if (mode != "TF" && mode != "IDF" && mode != "TFIDF")
      fail("attribute 'mode' is '", mode, "', not TF, IDF or TFIDF");
    auto weights = info.get<std::vector<float>>("weights", {});
    if (mode == "IDF") add_step("non_zero", {});
    if (mode == "TF" || weights.empty()) return;
    if (weights.size() < width())
      fail("attribute 'weights' has ", weights.size(), " values, but they go by column and there ",
           "are ", width(), " columns");
    weights.resize(width());
    add_step("multiply", std::move(weights));
  }

  void compute(const Context& context) const {
    const Run run(*this, context, 0);
    if (!sparse_) return run.output_dense();
    const Shape shape = run.extent().shape();
    sparse::check_shape(shape);
    const auto gathered = run.gather();
    const size_t count = gathered.total();
    const auto size = static_cast<int64_t>(sparse::encoded_size(shape, count));
    const sparse::Slots slots = sparse::write_frame(context.output(0, {size}), shape, count);
    gathered.write_sparse(slots.positions, width(), slots.values);
  }

 private:
  int64_t sparse_;
};

template <class Source>
void add_forms(OperatorTable& table, OrtcyArgument input, const char* to_dense,
               const char* to_sparse, const char* product) {
  constexpr OrtcyArgument real = required<typename Source::Value>;
  table.add<ToDense<Source>>(kOrtcyDomain, to_dense, {input}, {real});
  table.add<ToSparse<Source>>(kOrtcyDomain, to_sparse, {input},
                              {required<int64_t>, required<int64_t>, real, required<int64_t>});
  table.add<Product<Source>>(kOrtcyDomain, product, {real, input}, {real});
}

const Family family([](OperatorTable& table) {
  constexpr OrtcyArgument parts{ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED,
                                ORTCY_VARIADIC | ORTCY_MIXED_TYPES};
  constexpr OrtcyArgument strings = required<std::string>;
  add_forms<TextSource>(table, strings, "TextsToDense", "TextsToSparse", "TextsProduct");
  add_forms<DocumentSource>(table, strings, "DocumentsToDense", "DocumentsToSparse",
                            "DocumentsProduct");
  for (const OrtcyArgument tokens : {strings, required<int64_t>, required<int32_t>})
    add_forms<TokenSource>(table, tokens, "TokensToDense", "TokensToSparse", "TokensProduct");
  add_forms<JoinSource<float>>(table, parts, "JoinToDense", "JoinToSparse", "JoinProduct");
  add_forms<JoinSource<double>>(table, parts, "JoinToDenseDouble", "JoinToSparseDouble",
                                "JoinProductDouble");
  table.add<NormalizeStrings>(kOrtcyDomain, "NormalizeStrings", {strings}, {strings});
  table.add<CityHash>(kOrtcyDomain, "CityHash", {strings}, {required<int64_t>});
  for (const OrtcyArgument tokens : {required<int64_t>, required<int32_t>})
    table.add<TfIdfVectorizer>(kOptimDomain, "TfIdfVectorizer", {tokens}, {required<float>});
});

}  // namespace
}  // namespace ortcy::text
