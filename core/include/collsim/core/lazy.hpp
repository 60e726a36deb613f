#pragma once

#include <memory>
#include <mutex>
#include <utility>

namespace collsim {

/// A value that is built on first use, once, whichever thread asks.
template <typename Value>
class Lazy {
 public:
  template <typename Build>
  const Value& get(Build&& build) const {
    const std::scoped_lock lock(mutex_);
    if (!value_) value_ = std::make_unique<Value>(std::forward<Build>(build)());
    return *value_;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::unique_ptr<Value> value_;
};

}  // namespace collsim
