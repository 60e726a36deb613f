#pragma once

#include <functional>

#include "collsim/api/requests.hpp"

namespace collsim::api {

/// One row of the table. Flags, help, completion, sweep keys and Python's keywords all come from
/// it.
struct Option {
  enum class Arity : std::uint8_t {
    none,
    one,       ///< of several values, the last counts
    repeated,  ///< the flag comes before each value, so that files can follow it
    several,
    rest,  ///< all that follows --
  };

  std::string names;  ///< as in "-o,--output", or "FILE" for a positional one
  std::string value;  ///< what help calls it
  std::string help;
  Arity arity;
  std::string python_type;
  /// Parses a value into the request.
  std::function<void(const std::string&)> set;

  std::string heading;
  bool is_required = false;
  bool is_swept = false;
  std::function<FileKind()> writes;
  std::function<std::span<const std::string>()> texts;  ///< in the request, if it stays text there
  std::vector<std::string_view> choices;                ///< for completion
  /// Flags that it needs or excludes, in a command that has them.
  std::string_view needs;
  std::string_view excludes;

  std::vector<std::string> given;

  /// Its first long name, and the same as a keyword or sweep key: --gpus-per-node, gpus_per_node.
  std::string flag() const;
  std::string keyword() const;
  bool takes_paths() const;
};

/// A command's options, which fill its request.
struct Command {
  std::string name;  ///< such as "trace info"
  std::string purpose;
  std::string example;
  std::unique_ptr<Request> request;
  std::vector<Option> options;

  /// Parses what the options were given, and refuses those that do not go together.
  const Request& fill_request();
  RequestBase& base() const;
};

/// The options that fill a request.
std::vector<Option> options_of(Request& request);

/// In the order in which help lists them.
std::vector<Command> commands();

const NameTable<FileKind>& trace_output_names();

/// Reads KEY=A,B,C, whose key is an option's or one of `Setup::set`.
Axis sweep_axis(std::string_view assignment);

}  // namespace collsim::api
