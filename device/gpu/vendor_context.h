// Both vendors' functions act on the device or context that is current on the calling thread. That belongs to
// the program that uses temper, which may change it between any two calls. So each of temper's calls makes
// the first device current, and then puts the caller's back.
#pragma once

#include "device/gpu/vendor_api.h"

namespace temper::gpu {

class VendorContext {
 public:
  explicit VendorContext(const VendorApi& api) : api_(api) {}
  VendorContext(const VendorContext&) = delete;
  VendorContext& operator=(const VendorContext&) = delete;
  virtual ~VendorContext() = default;

  const VendorApi& api() const { return api_; }

  template <class Body>
  auto with_current(Body body) const {
    const Visit visit(*this);
    return body();
  }

  template <class Signature, class... Arguments>
  void check(const Symbol<Signature>& function, Arguments... arguments) const {
    with_current([&] { api_.check(function, arguments...); });
  }

  // Gives the handle to the function `destroyer` when its last owner goes, which must be before this does.
  std::shared_ptr<void> own(void* handle, const char* destroyer) const {
    return {handle, [this, destroy = Symbol<int(void*)>(api_.library(), destroyer)](void* owned) {
              with_current([&] { destroy(owned); });
            }};
  }

 protected:
  // What was current before. Each vendor has one of the two, and it is 0 if there is nothing to put back.
  struct Callers {
    void* context = nullptr;
    int device = 0;
  };

  // Destructors use these, so they don't throw. If the driver has failed, the call between them says so.
  virtual Callers enter() const = 0;
  virtual void leave(Callers callers) const = 0;

 private:
  class Visit {
   public:
    explicit Visit(const VendorContext& context) : context_(context), callers_(context.enter()) {}
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { context_.leave(callers_); }

   private:
    const VendorContext& context_;
    Callers callers_;
  };

  const VendorApi& api_;
};

}  // namespace temper::gpu
