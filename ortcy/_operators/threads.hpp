// Lets code that may raise Python exceptions run on any thread, onnxruntime's own included.
#pragma once

#include <Python.h>

#include <chrono>
#include <exception>
#include <thread>

#include "ortcy/ort_abi.h"

namespace ortcy {

// An exception lives in its thread's Python state. A thread that Python does not know gets one for
// each `with gil` block and loses the exception with it, so such a thread is lent one for life.
class LentThreadState {
 public:
  // False if the thread cannot use Python any more. Does not take the GIL.
  static bool ensure() {
    static thread_local LentThreadState lent;
    const bool known = PyGILState_GetThisThreadState() != nullptr;
    if (!Py_IsInitialized()) return known && !lent.state_;  // `__del__` may still run a model
    if (!known) lent.state_ = PyThreadState_New(PyInterpreterState_Main());
    return known || lent.state_;
  }

  ~LentThreadState() {
    if (!state_ || !Py_IsInitialized()) return;
    // Whoever joins this thread may hold the GIL, so take it only if there are objects to drop.
    if (state_->dict || state_->context) {
      PyEval_RestoreThread(state_);
      PyThreadState_Clear(state_);
      PyThreadState_DeleteCurrent();
    } else {
      PyThreadState_Delete(state_);
    }
  }

 private:
  PyThreadState* state_ = nullptr;
};

// Calls `body`, and lets nothing unwind into onnxruntime.
inline OrtStatus* call_guarded(const OrtApi* api, OrtStatus* (*body)(void*), void* argument) {
  if (!LentThreadState::ensure()) return api->CreateStatus(ORT_FAIL, "Python is shutting down");
  try {
    return body(argument);
  } catch (const std::exception& error) {
    return api->CreateStatus(ORT_FAIL, error.what());
  } catch (...) {
    // At exit, Python before 3.14 unwinds a thread that asks for the GIL, which onnxruntime's
    // handlers would turn into an abort. Wait for the end instead, as later versions do.
    while (!Py_IsInitialized()) std::this_thread::sleep_for(std::chrono::hours(1));
    return api->CreateStatus(ORT_FAIL, "an operator threw an unknown C++ exception");
  }
}

}  // namespace ortcy
