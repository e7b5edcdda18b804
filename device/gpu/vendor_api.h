// CUDA's driver library or HIP's, loaded and started.
//
// Their functions are declared where temper calls them, and not taken from the vendors' headers, so that a
// binary built anywhere runs on both. The doubles in tests/doubles are built against the real headers, and
// hold these to them.
#pragma once

#include "core/system/shared_library.h"
#include "device/gpu/driver.h"

namespace temper::gpu {

class VendorApi {
 public:
  // Rejects if the library is missing, or shows no device.
  explicit VendorApi(DeviceKind vendor);

  const SharedLibrary& library() const { return library_; }

  int devices() const { return devices_; }

  // One function's names, or one flag's values, in the two libraries. CUDA's names carry the suffix that its
  // header's macros add.
  template <class Value>
  Value pick(Value cuda, Value hip) const {
    return vendor_ == DeviceKind::cuda ? cuda : hip;
  }

  template <class Signature, class... Arguments>
  void check(const Symbol<Signature>& function, Arguments... arguments) const {
    check_status(function.name(), function(arguments...));
  }
  void check_status(const std::string& function, int status) const;

 private:
  std::string error_text(int status) const;

  DeviceKind vendor_;
  SharedLibrary library_;
  int devices_ = 0;
};

const VendorApi& cuda_api();
const VendorApi& hip_api();

}  // namespace temper::gpu
