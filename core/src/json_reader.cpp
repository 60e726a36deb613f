#include "collsim/core/json_reader.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include <nlohmann/json.hpp>

#include "collsim/core/names.hpp"
#include "collsim/core/text.hpp"

namespace collsim {
namespace {

using Json = nlohmann::json;

constexpr std::size_t deepest_nesting = 64;

/// Walks the text up to a wanted value or the first fault. The parsed tree keeps no positions,
/// and silently keeps only the last of two equal keys.
class Scanner : public nlohmann::json_sax<Json> {
 public:
  Scanner(const std::string& text, std::optional<std::string> wanted)
      : text_(text), in_(text), wanted_(std::move(wanted)) {
    Json::sax_parse(in_, this, Json::input_format_t::json, true, /*ignore_comments=*/true);
  }

  const std::string& fault() const { return fault_; }

  int lines_passed() {
    const std::streamoff read = in_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    const auto stop = text_.begin() + std::max<std::streamoff>(read - 1, 0);
    return static_cast<int>(std::count(text_.begin(), stop, '\n'));
  }

  bool null() override { return value(); }
  bool boolean(bool /*value*/) override { return value(); }
  bool number_integer(number_integer_t /*value*/) override { return value(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return value(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return value(); }
  bool string(string_t& /*value*/) override { return value(); }
  bool binary(binary_t& /*value*/) override { return value(); }
  bool start_object(std::size_t /*size*/) override { return value() && open(false); }
  bool start_array(std::size_t /*size*/) override { return value() && open(true); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    levels_.back().key = name;
    if (levels_.back().keys.insert(name).second) return true;
    fault_ = fmt::format("the key {} appears twice. Keep one", quote(name));
    return false;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    std::string_view reason = error.what();
    if (const auto dash = reason.find(" - "); dash != std::string_view::npos) {
      reason.remove_prefix(dash + 3);
    }
    fault_ = fmt::format("not valid JSON ({}). Correct it there", reason.substr(0, 120));
    return false;
  }

 private:
  struct Level {
    bool is_array;
    int items = 0;
    std::string key;
    std::set<std::string> keys;
  };

  bool value() {
    if (!wanted_) return true;
    if (!levels_.empty() && levels_.back().is_array) {
      levels_.back().key = std::to_string(levels_.back().items++);
    }
    std::string pointer;
    for (const Level& level : levels_) pointer += "/" + level.key;
    return pointer != *wanted_;
  }

  bool open(bool is_array) {
    levels_.push_back({.is_array = is_array});
    if (levels_.size() <= deepest_nesting) return true;
    fault_ = fmt::format("nested deeper than the limit of {} levels", deepest_nesting);
    return false;
  }

  bool close() {
    levels_.pop_back();
    return true;
  }

  const std::string& text_;
  std::istringstream in_;
  std::optional<std::string> wanted_;
  std::vector<Level> levels_;
  std::string fault_;
};

}  // namespace

struct JsonValue::Document {
  TextFile file;
  int first_line;
  Json root;
};

JsonValue::JsonValue(std::shared_ptr<const Document> document, const Json* value,
                     std::string pointer)
    : document_(std::move(document)), value_(value), pointer_(std::move(pointer)) {}

JsonValue JsonValue::parse(TextFile file, int first_line) {
  if (Scanner scanner(file.text, std::nullopt); !scanner.fault().empty()) {
    throw InputError("{}:{}: {}", file.name, first_line + scanner.lines_passed(), scanner.fault());
  }
  Json root = Json::parse(file.text, nullptr, true, /*ignore_comments=*/true);
  const auto document =
      std::make_shared<const Document>(Document{std::move(file), first_line, std::move(root)});
  return {document, &document->root, ""};
}

void JsonValue::fail(std::string_view message) const {
  Scanner scanner(document_->file.text, pointer_);
  throw InputError(
      "{}:{}: {}{}{}", document_->file.name, document_->first_line + scanner.lines_passed(),
      pointer_.empty() ? "" : pointer_.substr(1), pointer_.empty() ? "" : ": ", message);
}

void JsonValue::expect(bool holds, std::string_view kind) const {
  if (!holds) fail(fmt::format("found {}. Write {} here", value_->type_name(), kind));
}

std::optional<JsonValue> JsonValue::find(std::string_view key) const {
  expect(value_->is_object(), "an object");
  const auto found = value_->find(key);
  if (found == value_->end() || found->is_null()) return std::nullopt;
  return JsonValue(document_, &*found, fmt::format("{}/{}", pointer_, key));
}

JsonValue JsonValue::at(std::string_view key) const {
  auto found = find(key);
  if (!found) fail(fmt::format("\"{}\" is missing. Add it", key));
  return *found;
}

std::vector<std::string> JsonValue::keys() const {
  expect(value_->is_object(), "an object");
  std::vector<std::string> names;
  for (const auto& item : value_->items()) names.push_back(item.key());
  return names;
}

std::vector<JsonValue> JsonValue::items() const {
  expect(value_->is_array(), "a list");
  std::vector<JsonValue> values;
  for (const Json& item : *value_) {
    values.push_back({document_, &item, fmt::format("{}/{}", pointer_, values.size())});
  }
  return values;
}

std::string JsonValue::text() const {
  if (value_->is_number()) return value_->dump();
  expect(value_->is_string(), "a string");
  return value_->get<std::string>();
}

std::string JsonValue::text_or(std::string_view key, std::string_view fallback) const {
  const auto found = find(key);
  return found ? found->text() : std::string(fallback);
}

double JsonValue::number() const {
  const auto value = to_number(text());
  expect(value.has_value(), "a number");
  return value.value_or(0);
}

int JsonValue::count(int least, int most) const {
  return as([&](std::string_view written) { return parse_count(written, "it", least, most); });
}

bool JsonValue::flag() const {
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

void JsonValue::allow_only(std::initializer_list<std::string_view> known) const {
  for (const std::string& key : keys()) {
    if (std::ranges::find(known, key) != known.end()) continue;
    JsonValue(document_, value_, fmt::format("{}/{}", pointer_, key))
        .fail(unknown_name("key", key, known).what());
  }
}

void JsonValue::expect_format(std::string_view format, int newest_version) const {
  if (text_or("format", "") != format) {
    fail(fmt::format(R"(not a {0} file, which starts with "format": "{0}", "version": {1})", format,
                     newest_version));
  }
  const JsonValue version = at("version");
  if (version.count(1, 1'000'000) > newest_version) {
    version.fail(fmt::format("this collsim reads up to version {}. Upgrade it", newest_version));
  }
}

}  // namespace collsim
