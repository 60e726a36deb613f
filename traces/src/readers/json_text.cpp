#include "readers/json_text.hpp"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "collsim/core/text.hpp"
#include "collsim/traces/readers/trace_file.hpp"

namespace collsim::traces {
namespace {

/// Where the first fault of syntax is, which simdjson does not say.
std::optional<std::size_t> offset_of_json_fault(std::string_view text) {
  using Tree = nlohmann::json;
  try {
    std::ignore = Tree::parse(text, [](int, Tree::parse_event_t, Tree&) { return false; });
  } catch (const Tree::parse_error& error) {
    return std::min(error.byte - 1, text.size());
  } catch (const Tree::exception&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

JsonText::JsonText(TraceFile& file)
    : file_(&file), parser_(std::make_shared<simdjson::dom::parser>()) {
  file.bytes.reserve(file.bytes.size() + simdjson::SIMDJSON_PADDING);
  text_ = file.bytes;
}

void JsonText::for_each_member(const VisitMember& visit, std::string_view list,
                               const VisitItem& visit_item) const {
  if (!trim(text_).starts_with('{')) fail("this is no JSON object. Write one, in { and }");
  walk([&](simdjson::ondemand::document& document) {
    for (simdjson::ondemand::field field : document.get_object()) {
      const std::string_view key = field.unescaped_key();
      simdjson::ondemand::value value = field.value();
      if (visit_item && key == list && value.type() == simdjson::ondemand::json_type::array) {
        for (simdjson::ondemand::value item : value.get_array()) visit_item(part(item));
      } else {
        visit(key, part(value));
      }
    }
  });
}

void JsonText::for_each_item(const VisitItem& visit) const {
  if (!text_.starts_with('[')) fail("this is no list. Write one, in [ and ]");
  walk([&](simdjson::ondemand::document& document) {
    for (simdjson::ondemand::value item : document.get_array()) visit(part(item));
  });
}

void JsonText::walk(const std::function<void(simdjson::ondemand::document&)>& work) const {
  simdjson::ondemand::parser parser;
  try {
    simdjson::ondemand::document document =
        parser.iterate(text_.data(), text_.size(), text_.size() + simdjson::SIMDJSON_PADDING);
    work(document);
    if (document.current_location().error() == simdjson::SUCCESS) fail_syntax(simdjson::TAPE_ERROR);
  } catch (const simdjson::simdjson_error& error) {
    fail_syntax(error.error());
  }
}

JsonText JsonText::part(simdjson::ondemand::value value) const {
  JsonText inner = *this;
  inner.text_ = trim(simdjson::to_json_string(value).value());
  return inner;
}

JsonElement JsonText::parse() const {
  JsonElement element;
  const auto code =
      parser_->parse(text_.data(), text_.size(), /*realloc_if_needed=*/false).get(element);
  if (code != simdjson::SUCCESS) fail_syntax(code);
  return element;
}

void JsonText::fail(std::string_view message) const {
  throw InputError("{}:{}: {}", file_->path,
                   1 + std::count(file_->bytes.data(), text_.data(), '\n'), message);
}

void JsonText::fail_syntax(simdjson::error_code code) const {
  if (code == simdjson::MEMALLOC) {
    throw RuntimeFailure(fmt::format("{}: too little memory to read it", file_->path));
  }
  if (code == simdjson::DEPTH_ERROR) {
    fail(fmt::format("nested deeper than the limit of {} levels", simdjson::DEFAULT_MAX_DEPTH));
  }
  const std::string_view whole = file_->bytes;
  const std::optional<std::size_t> offset = offset_of_json_fault(whole);
  if (!offset) fail("a number here is out of range. Correct it");
  JsonText fault = *this;
  fault.text_ = whole.substr(*offset);
  const std::string context = describe_reached(whole.substr(0, *offset));
  if (fault.text_.empty()) {
    fault.fail(fmt::format("the file is truncated{}. Copy or capture it again", context));
  }
  fault.fail(fmt::format("not valid JSON at {}{}. Correct it there",
                         quote(fault.text_.substr(0, 20)), context));
}

std::optional<JsonElement> member_of(JsonElement object, std::string_view key) {
  JsonElement value;
  if (object[key].get(value) != simdjson::SUCCESS || value.is_null()) return std::nullopt;
  return value;
}

std::string_view string_in(JsonElement object, std::string_view key) {
  std::string_view text;
  return object[key].get(text) == simdjson::SUCCESS ? text : "";
}

std::optional<std::int64_t> integer_of(JsonElement value) {
  if (value.is_int64()) return value.get_int64().value();
  if (value.is_string()) return to_integer(value.get_string().value());
  if (!value.is_number()) return std::nullopt;
  const double number = value.get_double();
  if (number != std::floor(number) || std::abs(number) > 0x1p62) return std::nullopt;
  return static_cast<std::int64_t>(number);
}

std::optional<std::int64_t> integer_in(JsonElement object, std::string_view key) {
  const auto value = member_of(object, key);
  return value ? integer_of(*value) : std::nullopt;
}

std::vector<JsonElement> items_of(std::optional<JsonElement> list) {
  std::vector<JsonElement> items;
  if (!list || !list->is_array()) return items;
  for (const JsonElement item : simdjson::dom::array(*list)) items.push_back(item);
  return items;
}

}  // namespace collsim::traces
