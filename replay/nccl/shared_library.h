#pragma once

#include <functional>
#include <string>
#include <utility>

namespace commreplay {

// A library that is loaded at run time, and stays loaded: NCCL and the driver leave threads behind.
// Its functions return 0 or an error code.
class SharedLibrary {
 public:
  using Explain = std::function<std::string(int code)>;

  // The Error for a library that is absent or too old starts with `title` and ends with `remedy`.
  SharedLibrary(std::string title, const std::string& path, std::string remedy, Explain explain);
  SharedLibrary(const SharedLibrary&) = delete;
  SharedLibrary& operator=(const SharedLibrary&) = delete;

  // Where the dynamic linker found it.
  [[nodiscard]] std::string Path() const;
  [[nodiscard]] void* Require(const char* function) const;
  [[noreturn]] void ThrowFailure(const char* function, int code) const;

 private:
  std::string title_;
  std::string remedy_;
  Explain explain_;
  void* handle_;
};

// A function of such a library.
template <typename... Parameters>
class Function {
 public:
  using Signature = int(Parameters...);

  Function(const SharedLibrary& library, const char* name)
      : library_(library),
        name_(name),
        address_(reinterpret_cast<Signature*>(library.Require(name))) {}

  // An Error with the library's own words if it fails.
  void operator()(Parameters... arguments) const { Check(Try(arguments...)); }

  // For destructors, and for codes that are answers.
  int Try(Parameters... arguments) const { return address_(arguments...); }
  void Check(int code) const {
    if (code != 0) library_.ThrowFailure(name_, code);
  }

 private:
  const SharedLibrary& library_;
  const char* name_;
  Signature* address_;
};

// One that returns text, and cannot fail.
template <typename... Parameters>
class TextFunction {
 public:
  using Signature = const char*(Parameters...);

  TextFunction(const SharedLibrary& library, const char* name)
      : address_(reinterpret_cast<Signature*>(library.Require(name))) {}

  const char* operator()(Parameters... arguments) const { return address_(arguments...); }

 private:
  Signature* address_;
};

// Owns a handle, or nothing.
template <typename Handle>
class Owned {
 public:
  Owned() = default;
  Owned(Handle handle, const Function<Handle>& destroy) : handle_(handle), destroy_(&destroy) {}
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~Owned() {
    if (destroy_ != nullptr) destroy_->Try(handle_);
  }

  [[nodiscard]] Handle get() const { return handle_; }
  explicit operator bool() const { return destroy_ != nullptr; }

 private:
  Handle handle_{};
  const Function<Handle>* destroy_ = nullptr;
};

// Owns what `create` leaves in its first parameter.
template <typename Handle, typename Create, typename... Arguments>
Owned<Handle> Make(const Create& create, const Function<Handle>& destroy, Arguments... arguments) {
  Handle handle{};
  create(&handle, arguments...);
  return {handle, destroy};
}

}  // namespace commreplay
