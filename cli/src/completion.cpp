#include "completion.hpp"

#include <CLI/CLI.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include "collsim/core/text.hpp"

namespace collsim::cli {
namespace {

/// What may stand after a flag, or in a command's place for arguments.
struct Offer {
  std::string words;
  bool has_files = false;
};

struct OfferedFlag {
  std::vector<std::string> names;
  std::string help;
  std::optional<Offer> value;
};

struct OfferedCommand {
  std::string path;  ///< such as "collsim trace info"
  std::vector<std::pair<std::string, std::string>> commands;
  std::vector<OfferedFlag> flags;
  Offer arguments;
};

Offer offer_for(const api::Option& option) {
  return {fmt::format("{}", fmt::join(option.choices, " ")),
          option.takes_paths() || option.arity == api::Option::Arity::rest};
}

void list_offers(const CLI::App& app, const OptionRows& rows, const std::string& path,
                 std::vector<OfferedCommand>& all) {
  OfferedCommand own{path};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_positional()) {
      own.arguments = offer_for(*rows.at(option));
      continue;
    }
    OfferedFlag& flag = own.flags.emplace_back();
    for (const std::string& name : option->get_lnames()) flag.names.push_back("--" + name);
    for (const std::string& name : option->get_snames()) flag.names.push_back("-" + name);
    flag.help = option->get_description();
    if (option->get_expected_min() > 0) flag.value = offer_for(*rows.at(option));
  }
  for (const CLI::App* command : app.get_subcommands({})) {
    own.commands.emplace_back(command->get_name(), command->get_description());
    own.arguments.words += (own.commands.size() > 1 ? " " : "") + command->get_name();
    list_offers(*command, rows, path + " " + command->get_name(), all);
  }
  all.push_back(std::move(own));
}

/// All three shells read this alike, as long as the text has no backslash.
std::string shell_word(const std::string& text) {
  return "'" + boost::replace_all_copy(text, "'", "'\\''") + "'";
}

/// Shell code that sets `command` from the words before the cursor.
std::string follow_commands(std::span<const OfferedCommand> all, std::string_view words) {
  std::vector<std::string> paths;
  for (const OfferedCommand& command : all) paths.push_back(shell_word(command.path));
  return fmt::format(R"(  local command=collsim word
  for word in {}; do
    case "$command $word" in {}) command="$command $word" ;; *) break ;; esac
  done
)",
                     words, fmt::join(paths, "|"));
}

/// Cases of "$command $previous", each of which sets `offers` and `files`.
std::string value_cases(std::span<const OfferedCommand> all) {
  std::string text = "  case \"$command $previous\" in\n";
  for (const OfferedCommand& command : all) {
    for (const OfferedFlag& flag : command.flags) {
      if (!flag.value) continue;
      for (const std::string& name : flag.names) {
        text += fmt::format("    '{} {}') offers=({}) files={:d} ;;\n", command.path, name,
                            flag.value->words, flag.value->has_files);
      }
    }
  }
  return text + "  esac\n";
}

std::string bash_script(std::span<const OfferedCommand> all) {
  std::string cases;
  for (const OfferedCommand& command : all) {
    std::string flags;
    for (const OfferedFlag& flag : command.flags)
      flags += fmt::format(" {}", fmt::join(flag.names, " "));
    cases += fmt::format("    '{}') offers=({}) files={:d} flags=({} ) ;;\n", command.path,
                         command.arguments.words, command.arguments.has_files, flags);
  }
  return fmt::format(R"sh(_collsim() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD-1]}}
  local offers=() flags=() files=0
  # Bash makes three words of --flag=value.
  if [[ $current == = ]]; then current=; elif [[ $previous == = ]]; then previous=${{COMP_WORDS[COMP_CWORD-2]}}; fi
{}  case $command in
{}  esac
  if [[ $current == -* || ${{#offers[@]}}$files == 00 ]]; then offers=("${{flags[@]}}") files=0; fi
{}  COMPREPLY=()
  for word in "${{offers[@]}}"; do [[ $word != "$current"* ]] || COMPREPLY+=("$word"); done
  if ((files)); then
    compopt -o filenames 2>/dev/null
    while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen -f -- "$current")
  fi
}}
complete -F _collsim collsim
)sh",
                     follow_commands(all, R"("${COMP_WORDS[@]:1:COMP_CWORD-1}")"), cases,
                     value_cases(all));
}

std::string zsh_script(std::span<const OfferedCommand> all) {
  std::string cases;
  for (const OfferedCommand& command : all) {
    std::string offers = command.commands.empty() ? command.arguments.words : "";
    for (const auto& [name, purpose] : command.commands)
      offers += " " + shell_word(fmt::format("{}:{}", name, purpose));
    std::string flags;
    for (const OfferedFlag& flag : command.flags) {
      for (const std::string& name : flag.names)
        flags += "\n      " + shell_word(name + ":" + flag.help);
    }
    cases += fmt::format("    '{}') offers=({}) files={:d} flags=({}) ;;\n", command.path, offers,
                         command.arguments.has_files, flags);
  }
  return fmt::format(R"sh(#compdef collsim
_collsim() {{
  local previous=${{words[CURRENT-1]}} files=0 result=1
  local -a offers flags
  if compset -P 1 '--*='; then previous=${{IPREFIX%=}}; fi
{}  case $command in
{}  esac
  if [[ $PREFIX == -* || $#offers$files == 00 ]]; then offers=("${{flags[@]}}") files=0; fi
{}  _describe collsim offers && result=0
  ((files)) && _files && result=0
  return result
}}
if [[ $funcstack[1] == _collsim ]]; then _collsim "$@"; else compdef _collsim collsim; fi
)sh",
                     follow_commands(all, R"("${(@)words[2,CURRENT-1]}")"), cases,
                     value_cases(all));
}

std::string fish_script(std::span<const OfferedCommand> all) {
  std::vector<std::string> paths;
  std::string rules;
  const auto options_of = [](const Offer& offer) {
    return (offer.has_files ? " -F" : " -f") +
           (offer.words.empty() ? "" : " -a " + shell_word(offer.words));
  };
  for (const OfferedCommand& command : all) {
    paths.push_back(shell_word(command.path));
    const std::string rule = fmt::format("complete -c collsim -n '__collsim_at {}'", command.path);
    rules += rule + (command.commands.empty() ? options_of(command.arguments) : " -f") + "\n";
    for (const auto& [name, purpose] : command.commands)
      rules += fmt::format("{} -a {} -d {}\n", rule, name, shell_word(purpose));
    for (const OfferedFlag& flag : command.flags) {
      rules += rule;
      for (const std::string& name : flag.names)
        rules += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      rules += fmt::format("{} -d {}\n", flag.value ? " -r" + options_of(*flag.value) : "",
                           shell_word(flag.help));
    }
  }
  return fmt::format(R"sh(function __collsim_at
    set -l path collsim
    for word in (commandline -opc)[2..]
        contains -- "$path $word" {}; or break
        set path "$path $word"
    end
    test "$path" = "$argv"
end
{})sh",
                     fmt::join(paths, " "), rules);
}

}  // namespace

std::string completion_script(std::string_view shell, const CLI::App& app, const OptionRows& rows) {
  static const NameTable<std::string (*)(std::span<const OfferedCommand>)> scripts(
      "shell", {{"bash", bash_script}, {"zsh", zsh_script}, {"fish", fish_script}});
  std::vector<OfferedCommand> all;
  list_offers(app, rows, "collsim", all);
  return scripts.parse(shell)(all);
}

}  // namespace collsim::cli
