// Operator libraries in C++. A kernel is a class:
//
//   struct Scale {
//     explicit Scale(const ortcy::KernelInfo& info);
//     void compute(const ortcy::Context& context) const;  // called from many threads at once
//   };
//
//   ORTCY_OPERATOR_LIBRARY(table) {
//     table.add<Scale>("my.ops", "Scale", {ortcy::required<float>}, {ortcy::required<float>});
//   }
//
// Either member may throw: the exception becomes an error of the load or of the run.
#ifndef ORTCY_OP_HPP
#define ORTCY_OP_HPP

#include <deque>
#include <map>
#include <mutex>

#include "kernel.hpp"

namespace ortcy {

template <class T>
inline constexpr OrtcyArgument required{element_type<T>, 0};
template <class T>
inline constexpr OrtcyArgument optional{element_type<T>, ORTCY_OPTIONAL};
template <class T>
inline constexpr OrtcyArgument variadic{element_type<T>, ORTCY_VARIADIC};

namespace detail {

// The exception in flight, as a status. `subject()` says whose it is.
template <class Subject>
OrtStatus* current_status(const OrtApi& api, Subject subject) noexcept {
  try {
    try {
      throw;
    } catch (const std::bad_alloc&) {
      return api.CreateStatus(ORT_FAIL, (subject() + ": out of memory").c_str());
    } catch (const std::logic_error& error) {
      return api.CreateStatus(ORT_INVALID_ARGUMENT, (subject() + ": " + error.what()).c_str());
    } catch (const std::exception& error) {
      return api.CreateStatus(ORT_FAIL, (subject() + ": " + error.what()).c_str());
    }
  } catch (...) {
    return api.CreateStatus(ORT_FAIL, "a custom operator failed with an unknown exception");
  }
}

template <class Kernel>
struct Instance {
  const OrtcyOpSpec& spec;
  OrtcyRuntime runtime;
  Kernel kernel;

  static OrtStatus* create(const OrtcyOpSpec* spec, const OrtcyRuntime* runtime,
                           const OrtKernelInfo* handle, void** instance) noexcept {
    const KernelInfo info(*runtime, handle);
    try {
      *instance = new Instance{*spec, *runtime, Kernel(info)};
      return nullptr;
    } catch (...) {
      return current_status(*runtime->api, [&] {
        return std::string(spec->name) + " node '" + info.node_name() + "'";
      });
    }
  }
  static OrtStatus* compute(void* instance, OrtKernelContext* handle) noexcept {
    const Instance& self = *static_cast<const Instance*>(instance);
    try {
      self.kernel.compute(Context(self.runtime, handle));
      return nullptr;
    } catch (...) {
      return current_status(*self.runtime.api, [&] { return std::string(self.spec.name); });
    }
  }
  static void destroy(void* instance) noexcept { delete static_cast<Instance*>(instance); }
};

}  // namespace detail

class OperatorTable {
 public:
  using Arguments = std::vector<OrtcyArgument>;

  // The strings must last as long as the library: pass literals.
  // The result is valid until the next call.
  template <class Kernel>
  OrtcyOpSpec& add(const char* domain, const char* name, Arguments inputs, Arguments outputs,
                   const char* provider = nullptr) {
    using Instance = detail::Instance<Kernel>;
    const Arguments& in = arguments_.emplace_back(std::move(inputs));
    const Arguments& out = arguments_.emplace_back(std::move(outputs));
    specs_.push_back({domain, name, provider, in.data(), in.size(), out.data(), out.size(),
                      Instance::create, Instance::compute, Instance::destroy, nullptr, nullptr});
    table_ = {specs_.data(), specs_.size()};
    return specs_.back();
  }

  const OrtcyOpTable* specs() const { return &table_; }

  // Adds every domain to `options`, unless this table is there already.
  void register_in(OrtSessionOptions* options, const OrtcyRuntime& runtime) {
    const OrtApi& api = *runtime.api;
    int first = 0;
    check(api, ortcy_claim_table(&api, options, &table_, &first));
    if (!first) return;
    for (const auto& [name, domain] : domains_of(runtime))
      check(api, api.AddCustomOpDomain(options, domain));
  }

 private:
  using Domains = std::map<std::string, OrtCustomOpDomain*>;

  // Built once for each copy of onnxruntime, and never freed: sessions point into them.
  const Domains& domains_of(const OrtcyRuntime& runtime) {
    const OrtApi& api = *runtime.api;
    const std::lock_guard<std::mutex> lock(mutex_);
    if (const auto known = domains_.find(&api); known != domains_.end()) return known->second;
    Domains domains;
    for (const OrtcyOpSpec& spec : specs_) {
      OrtCustomOpDomain*& domain = domains[spec.domain];
      if (!domain) check(api, api.CreateCustomOpDomain(spec.domain, &domain));
      OrtcyOp& op = ops_.emplace_back();
      ortcy_op_init(&op, &spec, runtime);
      check(api, api.CustomOpDomain_Add(domain, &op.base));
    }
    return domains_[&api] = std::move(domains);
  }

  std::deque<Arguments> arguments_;
  std::vector<OrtcyOpSpec> specs_;
  OrtcyOpTable table_{nullptr, 0};
  std::mutex mutex_;
  std::deque<OrtcyOp> ops_;
  std::map<const OrtApi*, Domains> domains_;
};

namespace detail {

template <void (*Fill)(OperatorTable&)>
OperatorTable& library_table() {
  static OperatorTable* const table = [] {
    auto filled = std::make_unique<OperatorTable>();
    Fill(*filled);
    return filled.release();
  }();
  return *table;
}

template <void (*Fill)(OperatorTable&)>
const OrtcyOpTable* library_specs() noexcept {
  try {
    return library_table<Fill>().specs();
  } catch (...) {
    return nullptr;
  }
}

template <void (*Fill)(OperatorTable&)>
OrtStatus* register_library(OrtSessionOptions* options, const OrtApiBase* base) noexcept {
  const OrtcyRuntime runtime = ortcy_runtime(base);
  if (!runtime.api)
    return base->GetApi(1)->CreateStatus(ORT_FAIL, "this library needs onnxruntime 1.16 or later");
  try {
    library_table<Fill>().register_in(options, runtime);
    return nullptr;
  } catch (...) {
    return current_status(*runtime.api, [] { return std::string("RegisterCustomOps"); });
  }
}

}  // namespace detail
}  // namespace ortcy

// Defines a library's entry points. The block that follows adds its operators to `table`.
#define ORTCY_OPERATOR_LIBRARY(table)                                                             \
  static void ortcy_fill_table(ortcy::OperatorTable&);                                            \
  ORTCY_EXPORT const OrtcyOpTable* ortcy_op_table() {                                             \
    return ortcy::detail::library_specs<ortcy_fill_table>();                                      \
  }                                                                                               \
  ORTCY_EXPORT OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) { \
    return ortcy::detail::register_library<ortcy_fill_table>(options, base);                      \
  }                                                                                               \
  static void ortcy_fill_table(ortcy::OperatorTable& table)

#endif
