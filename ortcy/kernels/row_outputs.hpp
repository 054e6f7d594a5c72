// What the operator of every RowKernel does once it has read its inputs.
#pragma once

#include <functional>

#include "direct.hpp"
#include "ortcy/kernel.hpp"

namespace ortcy {

using BlockTask = std::function<void(size_t first, size_t count, void* const* targets)>;

// Allocates the outputs of `kernel`, and has `task` fill them block by block on the session's
// threads. The targets are those of RowKernel::run_block. Call it even for no rows: a direct call
// reaches the session's threads through such a run. Between blocks the calling thread may run other
// models (see Watch), so what `task` reads must not lie in a thread_scratch.
void answer_rows(const RowKernel& kernel, const Context& context, size_t rows,
                 const BlockTask& task);

}  // namespace ortcy
