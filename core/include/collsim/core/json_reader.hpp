#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "collsim/core/error.hpp"
#include "collsim/core/files.hpp"

namespace collsim {

/// A value in a user's JSON file. Every complaint about it names the file, line and key.
class JsonValue {
 public:
  /// `first_line` is where the text starts in its file.
  static JsonValue parse(TextFile file, int first_line = 1);

  JsonValue at(std::string_view key) const;
  /// Nothing if the key is absent or null.
  std::optional<JsonValue> find(std::string_view key) const;
  std::vector<std::string> keys() const;
  std::vector<JsonValue> items() const;

  /// A string's text, or a number as it is written.
  std::string text() const;
  std::string text_or(std::string_view key, std::string_view fallback) const;
  double number() const;
  int count(int least, int most) const;
  bool flag() const;

  /// Converts the text, and places any complaint of `convert` here.
  template <typename Convert>
  auto as(Convert convert) const {
    const std::string written = text();
    try {
      return std::invoke(convert, written);
    } catch (const InputError& error) {
      fail(error.what());
    }
  }

  /// Refuses other keys, so that a misspelt one cannot go unnoticed.
  void allow_only(std::initializer_list<std::string_view> known) const;

  /// Checks the "format" and "version" keys that each of our files starts with.
  void expect_format(std::string_view format, int newest_version) const;

  [[noreturn]] void fail(std::string_view message) const;

 private:
  struct Document;

  JsonValue(std::shared_ptr<const Document> document, const nlohmann::json* value,
            std::string pointer);
  void expect(bool holds, std::string_view kind) const;

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_;
  std::string pointer_;
};

}  // namespace collsim
