// The opcodes are those of Python's pickletools, protocols 2 to 5.

#include "readers/pytorch/pickle.hpp"

#include <bit>
#include <cmath>
#include <unordered_map>
#include <vector>

#include "collsim/core/error.hpp"
#include "collsim/core/units.hpp"

namespace collsim::traces {
namespace pickle_reader {
namespace {

constexpr int deepest_nesting = 32;
constexpr Bytes largest_pickle = 256 * MiB;

enum class Opcode : std::uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  float64 = 'G',
  int32 = 'J',
  uint8 = 'K',
  uint16 = 'M',
  none = 'N',
  text32 = 'X',
  empty_list = ']',
  append = 'a',
  appends = 'e',
  get8 = 'h',
  get32 = 'j',
  put8 = 'q',
  put32 = 'r',
  set_item = 's',
  tuple = 't',
  set_items = 'u',
  empty_dictionary = '}',
  protocol = 0x80,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  yes = 0x88,
  no = 0x89,
  long8 = 0x8a,
  text8 = 0x8c,
  memoize = 0x94,
  frame = 0x95,
};

enum class Kind : std::uint8_t { literal, text, list, dictionary };

/// The memo can make a value a part of many others, or of itself, so parts are indices.
struct Value {
  Kind kind;
  std::string text;
  std::vector<int> parts;  ///< a dictionary's keys and values take turns
};

class Machine {
 public:
  explicit Machine(std::string_view pickle) : pickle_(pickle) {}

  /// The index of the result.
  int run() {
    while (true) {
      opcode_at_ = at_;
      const auto opcode = static_cast<Opcode>(number(1));
      if (opcode == Opcode::stop) return top();
      if (!run_scalar(opcode) && !run_container(opcode) && !run_memo(opcode)) {
        throw InputError(
            "byte {} is the pickle opcode {:#04x}, which is not plain data. Give the dump as "
            "PyTorch wrote it",
            opcode_at_, static_cast<int>(opcode));
      }
    }
  }

  const std::vector<Value>& values() const { return values_; }

 private:
  void expect(bool holds) const {
    if (holds) return;
    throw InputError("the pickle is cut short or damaged at byte {}. Copy the dump again",
                     opcode_at_);
  }

  std::string_view take(std::uint64_t count) {
    expect(count <= pickle_.size() - at_);
    at_ += count;
    return pickle_.substr(at_ - count, count);
  }

  std::uint64_t number(std::uint64_t width, std::endian order = std::endian::little) {
    expect(width <= sizeof(std::uint64_t));
    const std::string_view bytes = take(width);
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < width; ++i) {
      value = value << 8U |
              static_cast<unsigned char>(bytes[order == std::endian::big ? i : width - 1 - i]);
    }
    return value;
  }

  std::int64_t signed_number(std::uint64_t width) {
    const std::uint64_t value = number(width);
    const std::uint64_t unused = width == 0 ? 0 : 64 - 8 * width;
    return static_cast<std::int64_t>(value << unused) >> unused;
  }

  int top() const {
    expect(!stack_.empty());
    return stack_.back();
  }

  void push(Kind kind, std::string_view text, std::vector<int> parts = {}) {
    stack_.push_back(static_cast<int>(values_.size()));
    values_.push_back({kind, std::string(text), std::move(parts)});
  }

  std::vector<int> pop(std::size_t count) {
    expect(count <= stack_.size());
    std::vector<int> popped(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }

  std::vector<int> pop_to_mark() {
    expect(!marks_.empty() && marks_.back() <= stack_.size());
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }

  void extend(Kind kind, const std::vector<int>& parts) {
    Value& value = values_[top()];
    expect(value.kind == kind && (kind == Kind::list || parts.size() % 2 == 0));
    value.parts.insert(value.parts.end(), parts.begin(), parts.end());
  }

  bool run_scalar(Opcode opcode) {
    using enum Opcode;
    if (opcode == none || opcode == yes || opcode == no) {
      push(Kind::literal, opcode == none ? "null" : fmt::format("{}", opcode == yes));
    } else if (opcode == uint8 || opcode == uint16) {
      push(Kind::literal, std::to_string(number(opcode == uint8 ? 1 : 2)));
    } else if (opcode == int32 || opcode == long8) {
      push(Kind::literal, std::to_string(signed_number(opcode == int32 ? 4 : number(1))));
    } else if (opcode == float64) {
      const auto value = std::bit_cast<double>(number(8, std::endian::big));
      push(Kind::literal, std::isfinite(value) ? fmt::format("{}", value) : "null");
    } else if (opcode == text8 || opcode == text32) {
      push(Kind::text, take(number(opcode == text8 ? 1 : 4)));
    } else if (opcode == protocol || opcode == frame) {
      take(opcode == protocol ? 1 : 8);
    } else {
      return false;
    }
    return true;
  }

  bool run_container(Opcode opcode) {
    using enum Opcode;
    if (opcode == mark) {
      marks_.push_back(stack_.size());
    } else if (opcode == empty_list || opcode == empty_tuple || opcode == empty_dictionary) {
      push(opcode == empty_dictionary ? Kind::dictionary : Kind::list, "");
    } else if (opcode == tuple) {
      push(Kind::list, "", pop_to_mark());
    } else if (opcode >= tuple1 && opcode <= tuple3) {
      push(Kind::list, "", pop(static_cast<int>(opcode) - static_cast<int>(tuple1) + 1));
    } else if (opcode == append || opcode == appends) {
      extend(Kind::list, opcode == append ? pop(1) : pop_to_mark());
    } else if (opcode == set_item || opcode == set_items) {
      extend(Kind::dictionary, opcode == set_item ? pop(2) : pop_to_mark());
    } else {
      return false;
    }
    return true;
  }

  bool run_memo(Opcode opcode) {
    using enum Opcode;
    if (opcode == put8 || opcode == put32 || opcode == memoize) {
      const std::uint64_t key = opcode == memoize ? memo_.size() : number(opcode == put8 ? 1 : 4);
      memo_[key] = top();
    } else if (opcode == get8 || opcode == get32) {
      const auto found = memo_.find(number(opcode == get8 ? 1 : 4));
      expect(found != memo_.end());
      stack_.push_back(found->second);
    } else {
      return false;
    }
    return true;
  }

  std::string_view pickle_;
  std::size_t at_ = 0;
  std::size_t opcode_at_ = 0;
  std::vector<Value> values_;
  std::vector<int> stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::uint64_t, int> memo_;
};

struct JsonWriter {
  const std::vector<Value>& values;
  std::string_view unwanted;
  Bytes limit;
  std::string json;

  void write_text(std::string_view text) {
    json += '"';
    for (const char c : text) {
      if (c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ') {
        json += fmt::format("\\u{:04x}", static_cast<int>(c));
      } else {
        json += c;
      }
    }
    json += '"';
  }

  void write(const Value& value, int depth) {
    if (depth > deepest_nesting) {
      throw InputError(
          "the pickle nests deeper than the limit of {} levels. Give the dump as PyTorch wrote it",
          deepest_nesting);
    }
    if (std::ssize(json) > limit) {
      throw InputError(
          "the pickle's memo expands it beyond the limit of {}. Give the dump as PyTorch wrote it",
          format_size(limit));
    }
    if (value.kind == Kind::literal) json += value.text;
    if (value.kind == Kind::text) write_text(value.text);
    if (value.kind != Kind::list && value.kind != Kind::dictionary) return;
    const bool is_list = value.kind == Kind::list;
    json += is_list ? '[' : '{';
    for (std::size_t i = 0; i < value.parts.size(); ++i) {
      if (i > 0) json += ',';
      if (!is_list) {
        const std::string& key = values[value.parts[i++]].text;
        write_text(key);
        json += key == unwanted ? ":null" : ":";
        if (key == unwanted) continue;
      }
      write(values[value.parts[i]], depth + 1);
    }
    json += is_list ? ']' : '}';
  }
};

}  // namespace
}  // namespace pickle_reader

std::string pickle_to_json(std::string_view pickle, std::string_view unwanted) {
  using namespace pickle_reader;
  if (std::ssize(pickle) > largest_pickle) {
    throw InputError("the pickle is larger than the limit of {}. Record fewer entries",
                     format_size(largest_pickle));
  }
  Machine machine(pickle);
  const int result = machine.run();
  // A key of twenty letters comes back from the memo in two bytes.
  JsonWriter writer{machine.values(), unwanted, MiB + 32 * std::ssize(pickle)};
  writer.write(machine.values()[result], 0);
  return std::move(writer.json);
}

}  // namespace collsim::traces
