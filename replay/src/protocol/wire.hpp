// Values as bytes, between programs of one build. A struct lists its members in `fields()`.
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "collsim/core/error.hpp"

namespace collsim::replay {

template <typename Value>
void encode_into(std::string& bytes, const Value& value) {
  if constexpr (requires(Value& own) { own.fields(); }) {
    std::apply([&](const auto&... field) { (encode_into(bytes, field), ...); },
               const_cast<Value&>(value).fields());
  } else if constexpr (std::is_trivially_copyable_v<Value>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else {
    encode_into(bytes, value.size());
    for (const auto& item : value) encode_into(bytes, item);
  }
}

template <typename Value>
void decode_into(std::string_view& bytes, Value& value) {
  const auto need = [&](std::size_t size) {
    if (size > bytes.size()) throw RuntimeFailure("a message between ranks is cut short");
  };
  if constexpr (requires { value.fields(); }) {
    std::apply([&](auto&... field) { (decode_into(bytes, field), ...); }, value.fields());
  } else if constexpr (std::is_trivially_copyable_v<Value>) {
    need(sizeof value);
    std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
    bytes.remove_prefix(sizeof value);
  } else {
    std::size_t size = 0;
    decode_into(bytes, size);
    need(size);
    value.resize(size);
    for (auto& item : value) decode_into(bytes, item);
  }
}

template <typename Value>
std::string encode(const Value& value) {
  std::string bytes;
  encode_into(bytes, value);
  return bytes;
}

template <typename Value>
Value decode(std::string_view bytes) {
  Value value{};
  decode_into(bytes, value);
  return value;
}

}  // namespace collsim::replay
