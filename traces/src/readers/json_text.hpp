#pragma once

#include <functional>
#include <memory>

#include <simdjson.h>

#include "collsim/traces/readers/recording.hpp"

namespace collsim::traces {

using JsonElement = simdjson::dom::element;

/// The text of a value in a JSON file that is too large to be held as a tree. It is cut into
/// members and items, and only those are parsed, one at a time. The file must outlive it.
class JsonText {
 public:
  using VisitMember = std::function<void(std::string_view key, const JsonText& value)>;
  using VisitItem = std::function<void(const JsonText& item)>;

  explicit JsonText(TraceFile& file);

  /// The items of the member named `list` go to `visit_item`, which saves a pass over them.
  void for_each_member(const VisitMember& visit, std::string_view list = {},
                       const VisitItem& visit_item = {}) const;
  void for_each_item(const VisitItem& visit) const;

  /// Gives `work` the parsed value, which lasts until the next is read, and places its complaints
  /// here.
  template <typename Work>
  auto read(Work&& work) const {
    const JsonElement element = parse();
    try {
      return std::forward<Work>(work)(element);
    } catch (const InputError& error) {
      fail(error.what());
    }
  }

  std::string_view text() const { return text_; }

  [[noreturn]] void fail(std::string_view message) const;

 private:
  JsonElement parse() const;
  JsonText part(simdjson::ondemand::value value) const;
  void walk(const std::function<void(simdjson::ondemand::document&)>& work) const;
  [[noreturn]] void fail_syntax(simdjson::error_code code) const;

  const TraceFile* file_;
  std::string_view text_;
  std::shared_ptr<simdjson::dom::parser> parser_;
};

/// Nothing if `object` is none, or lacks the key, or holds null there.
std::optional<JsonElement> member_of(JsonElement object, std::string_view key);

/// Empty unless the member is a string.
std::string_view string_in(JsonElement object, std::string_view key);

/// A whole number, in quotes or not.
std::optional<std::int64_t> integer_of(JsonElement value);
std::optional<std::int64_t> integer_in(JsonElement object, std::string_view key);

/// None unless `list` is one.
std::vector<JsonElement> items_of(std::optional<JsonElement> list);

}  // namespace collsim::traces
